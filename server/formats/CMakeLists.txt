# Only this folder speaks pprof, so its messages are not part of the model.
add_custom_command(
  OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/pprof.proto
  DEPENDS pprof.proto)
add_custom_target(generated_pprof DEPENDS pprof.pb-c.c)
add_dependencies(generated_sources generated_pprof)

add_library(lh_formats
  counter_logs.c
  decoder.c
  fleet_builder.c
  format.c
  implied.c
  input.c
  pprof.pb-c.c
  read/folded.c
  read/gperftools.c
  read/heap_builder.c
  read/heap_profile.c
  read/jemalloc.c
  read/json_fields.c
  read/memory_map.c
  read/perfmon.c
  read/perfmon_cells.c
  read/perfmon_header.c
  read/perfmon_log.c
  read/perfmon_names.c
  read/perfmon_runs.c
  read/perfmon_times.c
  read/pprof.c
  read/pprof_fields.c
  read/snapshot_line_counters.c
  read/snapshot_line_stacks.c
  read/snapshot_lines.c
  read/sos.c
  read/sos_row.c
  read/text_profile.c
  read/umdh.c
  read/umdh_diff.c
  read/umdh_stack.c
  timeline.c
  unpacker.c
)
target_link_libraries(lh_formats
  PUBLIC lh_model lh_zone
  PRIVATE PkgConfig::jansson PkgConfig::libzstd PkgConfig::zlib m)
add_dependencies(lh_formats generated_pprof)

add_subdirectory(export)
