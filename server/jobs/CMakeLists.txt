add_subdirectory(debuginfod)
add_subdirectory(findings)
add_subdirectory(http)
add_subdirectory(hunts)
add_subdirectory(notify)
add_subdirectory(retention)
add_subdirectory(schedules)
add_subdirectory(triggers)

add_library(lh_jobs
  audit.c
  backup.c
  calls.c
  fan_out.c
  fetch.c
  file_keeping.c
  module_files.c
  naming.c
  partitions.c
  runner.c
)
target_link_libraries(lh_jobs PUBLIC lh_events lh_hub lh_store PRIVATE lh_symbols)
