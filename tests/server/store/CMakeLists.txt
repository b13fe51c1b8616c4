lh_test(store POSTGRESQL LIBRARIES lh_store test_site)
lh_test(filed POSTGRESQL SOURCES ../../base/capture.c
        LIBRARIES lh_store test_site PkgConfig::sqlite3)
lh_test(samples POSTGRESQL SOURCES ../../base/capture.c LIBRARIES lh_ingest lh_store test_site)
lh_test(sample_orders POSTGRESQL LIBRARIES lh_ingest lh_store test_site)
lh_test(postgresql LABEL server LIBRARIES lh_store test_site PkgConfig::libpq Threads::Threads)
lh_test(racing LABEL server LIBRARIES lh_ingest lh_store test_site Threads::Threads)
