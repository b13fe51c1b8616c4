# No libuv and no database, so calling either fails to link.
add_library(lh_analysis
  blame.c
  blind_spots.c
  catalog.c
  countdown.c
  diff.c
  extent.c
  finding.c
  frames.c
  grouping.c
  inquiry.c
  leaks.c
  merge.c
  minority.c
  noise.c
  profile.c
  reach.c
  selection.c
  shape.c
  subject.c
  tally.c
  top.c
  track.c
  trend.c
  versions.c
)
target_link_libraries(lh_analysis PUBLIC lh_model PRIVATE m)
