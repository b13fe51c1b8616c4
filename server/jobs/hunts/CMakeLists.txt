# The machine has no store and no sockets, so calling either fails to link.
add_library(lh_hunt_machine
  choose.c
  deaths.c
  errand.c
  graphs.c
  machine.c
  orders.c
  put_back.c
  raise.c
  record.c
  recordings.c
  report.c
  survey.c
  verdict.c
)
target_link_libraries(lh_hunt_machine PUBLIC lh_model PRIVATE m)

add_library(lh_hunts job.c reading.c)
target_link_libraries(lh_hunts PUBLIC lh_hunt_machine lh_jobs)
