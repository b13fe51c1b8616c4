# No libuv and no database, so calling either fails to link.
add_library(lh_analysis
  blame.c
  catalog.c
  diff.c
  frames.c
  selection.c
  tally.c
  top.c
)
target_link_libraries(lh_analysis PUBLIC lh_model PRIVATE m)
