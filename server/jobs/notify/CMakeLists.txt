# What other jobs need to have something told.
add_library(lh_events enqueue.c routing.c)
target_link_libraries(lh_events PUBLIC lh_store PRIVATE OpenSSL::Crypto)

add_library(lh_notify alertmanager.c courier.c job.c message.c retry.c settings.c slack.c)
target_link_libraries(lh_notify PUBLIC lh_events lh_http lh_jobs
  PRIVATE OpenSSL::Crypto PkgConfig::jansson)
