add_library(lh_inspect STATIC archive.c capture.c copy.c core_head.c epoll_words.c freeze.c layout.c
                              managed_plan.c pages.c plan.c regions.c restraint.c room.c sink.c
                              turn.c)
target_link_libraries(lh_inspect PUBLIC lh_inject
                                 PRIVATE lh_confine PkgConfig::libzstd Threads::Threads)

add_executable(leakhound-inspect main.c inspect.c managed.c recording.c stream.c)
target_link_libraries(leakhound-inspect PRIVATE lh_heap lh_inspect lh_managed)
set_target_properties(leakhound-inspect PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/leakhound)
