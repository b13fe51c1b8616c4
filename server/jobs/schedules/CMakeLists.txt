# No I/O and no clock.
add_library(lh_schedule_logic cron.c event.c standing.c timetable.c)
target_link_libraries(lh_schedule_logic PUBLIC lh_model lh_zone)

add_library(lh_schedules changes.c job.c record.c run.c survey.c)
target_link_libraries(lh_schedules PUBLIC lh_jobs lh_schedule_logic)
