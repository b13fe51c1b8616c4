add_library(lh_api
  access.c
  api.c
  choice.c
  control.c
  counter_loading.c
  counters.c
  finding_changes.c
  finding_ids.c
  findings.c
  gaps.c
  heap.c
  hunt_start.c
  hunts.c
  inventory.c
  loading.c
  notify.c
  observing.c
  requests.c
  schedules.c
  show.c
  snapshot.c
  status.c
  triage.c
  triggers.c
)
target_link_libraries(lh_api PUBLIC lh_findings lh_hunts lh_jobs lh_notify lh_trigger_job
                      lh_schedules PRIVATE lh_analysis lh_formats)
