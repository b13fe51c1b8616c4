add_library(lh_procfs environment.c procfs.c reach.c)
target_link_libraries(lh_procfs PUBLIC lh_base)

add_subdirectory(dotnet)
add_subdirectory(service)

add_library(lh_collect
  cadence.c
  census.c
  collector.c
  compact_snapshot.c
  counters/cgroup_mount.c
  counters/cgroups.c
  counters/descriptors.c
  counters/malloc_tops.c
  counters/meter.c
  counters/node.c
  counters/oom.c
  counters/pace.c
  counters/runtimes.c
  counters/skips.c
  counters/smaps.c
  coverage.c
  crowd.c
  debug_files.c
  fetch.c
  jit_name.c
  ledger_frames.c
  ledger_list.c
  ledger_reader.c
  ledger_rows.c
  ledger_stacks.c
  maps.c
  memfd.c
  modules.c
  offers.c
  origin.c
  perf_map.c
  process.c
  quota.c
  roster.c
  scanner.c
  target.c
  watch.c
)
target_link_libraries(lh_collect PUBLIC lh_dotnet lh_model lh_service_names)
