# The pure part: no store, no clock.
add_library(lh_lifecycle announce.c lifecycle.c mutes.c pace.c)
target_link_libraries(lh_lifecycle PUBLIC lh_analysis)

add_library(lh_findings job.c tracking.c)
target_link_libraries(lh_findings PUBLIC lh_lifecycle lh_jobs)
