add_library(lh_formats fleet_builder.c json_fields.c line_reader.c snapshot_line_counters.c snapshot_line_stacks.c
                       snapshot_lines_read.c snapshot_lines_write.c)
target_link_libraries(lh_formats PUBLIC lh_model PRIVATE PkgConfig::jansson m)
