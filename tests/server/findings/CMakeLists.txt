lh_test(lifecycle LIBRARIES lh_lifecycle)
lh_test(pace LIBRARIES lh_lifecycle)
lh_test(recovery LIBRARIES lh_analysis)
lh_test(tracking LABEL server LIBRARIES test_site test_cli test_http lh_store NEEDS leakhound)
