add_executable(agent_bench agent_bench.c)
target_link_libraries(agent_bench PRIVATE test_cli lh_collect Threads::Threads)
lh_subject(service_subject service_subject.c)
add_dependencies(agent_bench leakhound service_subject)

lh_subject(hot_loop hot_loop.c)
lh_subject(holder holder.cpp)
target_link_libraries(holder PRIVATE ${CMAKE_DL_LIBS})
foreach(library ballast interposer)
  add_library(${library} MODULE ${library}.c)
  target_compile_options(${library} PRIVATE -O2 -fno-plt -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all)
endforeach()

add_executable(overhead_bench overhead_bench.c exact.c footprint.c instructions.c runs.c sampled.c)
target_compile_definitions(overhead_bench PRIVATE
                           WORKLOAD_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/workloads")
target_link_libraries(overhead_bench PRIVATE test_watched m)
add_dependencies(overhead_bench ballast heap_subject holder hot_loop interposer paths_subject
                 process_subject)

add_executable(graph_bench graph_bench.c)
target_link_libraries(graph_bench PRIVATE lh_graph)

add_executable(verdicts_bench verdicts_bench.c)
target_link_libraries(verdicts_bench PRIVATE analysis_fixtures)

lh_subject(why_subject why_subject.c)
add_executable(why_bench why_bench.c runs.c)
target_link_libraries(why_bench PRIVATE test_watched m)
add_dependencies(why_bench leakhound-inspect why_subject)

add_executable(dotnet_bench dotnet_bench.c runs.c)
target_link_libraries(dotnet_bench PRIVATE lh_managed test_dotnet test_watched m)
add_dependencies(dotnet_bench leakhound-inspect)

add_executable(formats_bench formats_bench.c runs.c)
target_link_libraries(formats_bench PRIVATE test_watched test_cli m)
add_dependencies(formats_bench leakhound)

add_executable(dotnet_counters_bench dotnet_counters_bench.c)
target_link_libraries(dotnet_counters_bench PRIVATE test_cli test_dotnet test_nettrace)
add_dependencies(dotnet_counters_bench leakhound)

add_subdirectory(fleet)
