lh_subject(churn_subject churn_subject.c)

add_library(test_faults account.c audit.c proxy.c spool_files.c trial.c)
target_link_libraries(test_faults PUBLIC lh_link lh_store test_cli PRIVATE Threads::Threads)
add_dependencies(test_faults leakhound churn_subject)


lh_test(fault_audit LABEL e2e LIBRARIES test_faults)
lh_test(fault_kill LABEL e2e LIBRARIES test_faults)
lh_test(fault_partition LABEL e2e LIBRARIES test_faults)
lh_test(fault_stall LABEL e2e LIBRARIES test_faults)
lh_test(fault_torn_spool LABEL e2e LIBRARIES test_faults lh_spool)
