# What `cmake --install` installs. The folders are not configurable: each program finds the others
# by their place relative to its own (lh_installed_path), so the tree may be moved.
if(BUILD_SHARED_LIBS)
  install(CODE "message(FATAL_ERROR \"This build is for development; install the release one\")"
          ALL_COMPONENTS)
  return()
endif()

set(helpers libexec/leakhound)

install(TARGETS leakhound-agent DESTINATION bin COMPONENT agent)
install(TARGETS leakhound_probe DESTINATION lib COMPONENT agent)
if(LEAKHOUND_X86_64)
  install(TARGETS leakhound-attach leakhound-inspect DESTINATION ${helpers} COMPONENT agent)
endif()

install(TARGETS leakhound-server DESTINATION bin COMPONENT server)

install(TARGETS leakhound DESTINATION bin COMPONENT cli)
install(TARGETS shop DESTINATION ${helpers} COMPONENT cli)

# The CLI names the frames of files with no server.
foreach(component IN ITEMS server cli)
  install(TARGETS leakhound-symbolize DESTINATION ${helpers} COMPONENT ${component})
endforeach()

# Nothing goes outside the prefix, so the config files are examples; a package puts them in /etc.
foreach(daemon IN ITEMS agent server)
  install(CODE "include(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/install_unit.cmake\")
                lh_install_unit(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/leakhound-${daemon}.service.in\")"
          COMPONENT ${daemon})
  install(FILES config/${daemon}.conf DESTINATION share/leakhound COMPONENT ${daemon})
endforeach()
install(DIRECTORY systemd/drop-ins DESTINATION share/leakhound COMPONENT agent)
install(PROGRAMS systemd/disable-units DESTINATION ${helpers} COMPONENT agent)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME leakhound-server.conf
        COMPONENT server)
