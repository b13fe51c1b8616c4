add_library(test_replay replay.c)
target_link_libraries(test_replay PUBLIC test_cli test_postgres lh_store)
add_dependencies(test_replay shifted_clock)

lh_test(released LABEL e2e LIBRARIES test_replay NEEDS leakhound)
target_compile_definitions(released_test PRIVATE RELEASES="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(record_release record_release.c)
target_link_libraries(record_release PRIVATE test_replay)
add_dependencies(record_release leakhound)
# These end up in the fixture, with their debug information.
foreach(name IN ITEMS dripping_subject hoarder_subject)
  lh_subject(released_${name} ../e2e/${name}.c)
  target_compile_options(released_${name} PRIVATE -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
                                                  -ffile-prefix-map=${PROJECT_BINARY_DIR}=.)
  add_dependencies(record_release released_${name})
endforeach()
