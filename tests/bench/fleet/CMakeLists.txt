pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)

# Synthetic heaps and counters, and stores that are filled with them.
add_library(synthetic_fleet fill.c heap.c node.c program.c)
target_link_libraries(synthetic_fleet PUBLIC lh_store PRIVATE lh_ingest m)

add_executable(fleet_bench
  delta.c
  fleet_bench.c
  pprof.c
)
target_link_libraries(fleet_bench PRIVATE synthetic_fleet test_cli PkgConfig::zlib)
