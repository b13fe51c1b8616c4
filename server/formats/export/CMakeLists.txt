add_library(lh_export
  counters.c
  csv.c
  csv_cell.c
  export.c
  flame.c
  flame_layout.c
  flame_tree.c
  folded.c
  pprof.c
  series_walk.c
  snapshot_lines.c
  umdh.c
  writer.c
)
target_link_libraries(lh_export PUBLIC lh_formats PRIVATE PkgConfig::jansson PkgConfig::zlib m)
