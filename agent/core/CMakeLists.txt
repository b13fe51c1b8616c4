add_library(lh_core
  core.c
  core_ledger.c
  header.c
  modules.c
  notes.c
  regions.c
  segments.c
)
target_link_libraries(lh_core PUBLIC lh_collect)
