lh_subject(hot_loop hot_loop.c)
add_executable(overhead_bench overhead_bench.c)
target_compile_definitions(overhead_bench PRIVATE
                           WORKLOAD_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/workloads")
target_link_libraries(overhead_bench PRIVATE lh_base m)
add_dependencies(overhead_bench hot_loop leakhound_probe)
