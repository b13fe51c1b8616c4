foreach(name IN ITEMS cron standing timetable)
  lh_test(${name} LIBRARIES lh_schedule_logic)
endforeach()
lh_test(schedule_job POSTGRESQL LIBRARIES lh_schedules test_postgres)
