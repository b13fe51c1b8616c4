add_library(lh_debuginfod download.c job.c)
target_link_libraries(lh_debuginfod PUBLIC lh_http lh_jobs)
