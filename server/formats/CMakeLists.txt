add_library(lh_formats
  counter_logs.c
  decoder.c
  fleet_builder.c
  format.c
  heap_builder.c
  input.c
  json_fields.c
  read/folded.c
  read/perfmon.c
  read/perfmon_cells.c
  read/perfmon_header.c
  read/perfmon_log.c
  read/perfmon_names.c
  read/perfmon_runs.c
  read/perfmon_times.c
  read/gperftools.c
  read/heap_profile.c
  read/jemalloc.c
  read/memory_map.c
  read/pprof.c
  read/pprof_fields.c
  read/text_profile.c
  read/snapshot_line_counters.c
  read/snapshot_lines.c
  read/sos.c
  read/sos_row.c
  read/umdh.c
  read/umdh_diff.c
  read/umdh_stack.c
  series_walk.c
  snapshot_line_stacks.c
  snapshot_lines_write.c
  timeline.c
  unpacker.c
)
target_link_libraries(lh_formats PUBLIC lh_model lh_zone
  PRIVATE PkgConfig::jansson PkgConfig::libzstd PkgConfig::zlib m)

# Only this folder speaks pprof, so its messages are not part of the model.
add_custom_command(
  OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/pprof.proto
  DEPENDS pprof.proto)
target_sources(lh_formats PRIVATE pprof.pb-c.c)
add_custom_target(generated_pprof DEPENDS pprof.pb-c.c)
add_dependencies(generated_sources generated_pprof)
add_dependencies(lh_formats generated_pprof)
