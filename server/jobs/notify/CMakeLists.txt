# What other jobs need to have something told.
add_library(lh_events enqueue.c)
target_link_libraries(lh_events PUBLIC lh_store PRIVATE OpenSSL::Crypto)
