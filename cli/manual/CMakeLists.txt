add_library(lh_manual bash.c conventions.c daemon_topic.c gather.c man.c reference.c roff.c values.c
            zsh.c)
target_link_libraries(lh_manual PUBLIC lh_cli PRIVATE lh_agent_settings lh_export lh_server_settings)

# A cross-build could not run the writer.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(write_manual main.c)
target_link_libraries(write_manual PRIVATE lh_manual)
set_target_properties(write_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

set(share ${PROJECT_BINARY_DIR}/share)
set(bash bash-completion/completions)
set(zsh zsh/site-functions)
add_custom_command(
  OUTPUT ${share}/man/man1/leakhound.1
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}/man
  COMMAND ${CMAKE_COMMAND} -E make_directory
          ${share}/man/man1 ${share}/man/man8 ${share}/${bash} ${share}/${zsh}
  COMMAND write_manual share ${share} ${CMAKE_CURRENT_SOURCE_DIR}/complete.bash
  DEPENDS write_manual complete.bash)
add_custom_target(manual ALL DEPENDS ${share}/man/man1/leakhound.1)
add_custom_target(reference COMMAND write_manual reference ${PROJECT_SOURCE_DIR}/docs/commands.md)

function(install_completions program component)
  install(FILES ${share}/${bash}/${program} DESTINATION share/${bash} COMPONENT ${component})
  install(FILES ${share}/${zsh}/_${program} DESTINATION share/${zsh} COMPONENT ${component})
endfunction()

install(DIRECTORY ${share}/man/man1 DESTINATION share/man COMPONENT cli)
install_completions(leakhound cli)
foreach(daemon IN ITEMS agent server)
  install(FILES ${share}/man/man8/leakhound-${daemon}.8 DESTINATION share/man/man8
          COMPONENT ${daemon})
  install_completions(leakhound-${daemon} ${daemon})
endforeach()
