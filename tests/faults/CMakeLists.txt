lh_subject(churn_subject churn_subject.c)
lh_subject(swell_subject swell_subject.c)

add_library(test_faults account.c audit.c proxy.c spool_files.c trial.c)
target_link_libraries(test_faults PUBLIC lh_link lh_store test_cli PRIVATE Threads::Threads)
add_dependencies(test_faults leakhound churn_subject swell_subject)

add_library(full_disk MODULE full_disk_library.c)
target_compile_options(full_disk PRIVATE -fno-sanitize=all)
target_link_options(full_disk PRIVATE -fno-sanitize=all)

lh_test(dumping LABEL e2e LIBRARIES test_faults test_http SOURCES small_disk.c
        NEEDS full_disk hoarder_subject)
lh_test(pausing LABEL e2e LIBRARIES test_faults test_inspecting)
lh_test(fault_audit LABEL e2e LIBRARIES test_faults)
lh_test(fault_full_disk LABEL e2e LIBRARIES test_faults SOURCES small_disk.c NEEDS full_disk)
lh_test(fault_kill LABEL e2e LIBRARIES test_faults)
lh_test(fault_partition LABEL e2e LIBRARIES test_faults)
lh_test(fault_stall LABEL e2e LIBRARIES test_faults)
lh_test(fault_torn_spool LABEL e2e LIBRARIES test_faults lh_spool)
lh_test(fault_postgresql LABEL e2e LIBRARIES test_faults test_postgres)
