add_library(lh_managed
  addresses.c
  allocators.c
  gc_dump.c
  gc_times.c
  managed_scan.c
  object_graph.c
  ticks.c
  type_table.c
)
target_link_libraries(lh_managed PUBLIC lh_dotnet lh_graph)
