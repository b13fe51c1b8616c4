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
install(TARGETS leakhound-attach leakhound-inspect DESTINATION ${helpers} COMPONENT agent)

install(TARGETS leakhound-server DESTINATION bin COMPONENT server)
install(TARGETS leakhound-symbolize DESTINATION ${helpers} COMPONENT server)

install(TARGETS leakhound DESTINATION bin COMPONENT cli)
install(TARGETS shop DESTINATION ${helpers} COMPONENT cli)
