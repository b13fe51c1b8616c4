lh_test(retention_plan LIBRARIES lh_retention_plan)

add_library(retention_rig model.c rig.c)
target_link_libraries(retention_rig PUBLIC lh_retention lh_ingest test_site test_postgres)
lh_test(retention_job LIBRARIES retention_rig POSTGRESQL)
lh_test(retention_safety LIBRARIES retention_rig Threads::Threads POSTGRESQL)
lh_test(retention_verdicts LABEL server LIBRARIES retention_rig synthetic_fleet test_cli
        NEEDS leakhound POSTGRESQL)
