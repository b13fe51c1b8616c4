add_library(lh_trigger_job job.c rules.c settle.c)
target_link_libraries(lh_trigger_job PUBLIC lh_jobs PRIVATE lh_hunt_machine)
