lh_test(store LIBRARIES lh_store test_site)
