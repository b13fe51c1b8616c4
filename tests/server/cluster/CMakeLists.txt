lh_test(outgoing LIBRARIES lh_cluster)
lh_test(cluster LABEL server LIBRARIES lh_cluster test_postgres)
