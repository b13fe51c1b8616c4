add_library(lh_ingest check.c ingest.c report.c)
target_link_libraries(lh_ingest PUBLIC lh_jobs)
