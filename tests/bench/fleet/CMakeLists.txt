pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)

# Synthetic heaps and counters, and stores that are filled with them.
add_library(synthetic_fleet fill.c heap.c node.c program.c)
target_link_libraries(synthetic_fleet PUBLIC lh_store PRIVATE lh_ingest m)

add_library(showcase showcase.c)
target_link_libraries(showcase PUBLIC lh_store PRIVATE lh_api synthetic_fleet)
add_executable(fill_showcase fill_showcase.c)
target_link_libraries(fill_showcase PRIVATE showcase)

# The real server under the load of simulated agents.
add_library(fleet_load actor.c audit.c baseline.c cast.c filing.c load.c
                       ${PROJECT_SOURCE_DIR}/agent/redial.c)
target_link_libraries(fleet_load PUBLIC lh_link synthetic_fleet test_cli
                                 PRIVATE lh_ingest test_postgres PkgConfig::sqlite3 Threads::Threads)
add_dependencies(fleet_load leakhound leakhound-server)

lh_test(simulator LABEL server LIBRARIES fleet_load)

add_executable(fleet_bench
  delta.c
  disk.c
  fleet_bench.c
  leaks.c
  pprof.c
  retention.c
  server.c
)
target_link_libraries(fleet_bench PRIVATE fleet_load retention_rig PkgConfig::zlib)
