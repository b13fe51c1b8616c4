lh_test(store POSTGRESQL LIBRARIES lh_store test_site)
lh_test(postgresql LIBRARIES lh_store test_site Threads::Threads)
lh_test(racing LIBRARIES lh_ingest lh_store test_site Threads::Threads)
