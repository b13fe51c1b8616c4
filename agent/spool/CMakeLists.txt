add_library(lh_spool
  chapter.c
  outbox.c
  record.c
  recovery.c
  spool.c
  trace.c
)
target_link_libraries(lh_spool PUBLIC lh_model)
