# The pure part: no store, no clock.
add_library(lh_retention_plan policy.c thinning.c)
target_link_libraries(lh_retention_plan PUBLIC lh_base)

add_library(lh_retention job.c segments.c series.c sweep.c visits.c)
target_link_libraries(lh_retention PUBLIC lh_retention_plan lh_jobs)
