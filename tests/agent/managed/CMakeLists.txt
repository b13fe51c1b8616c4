lh_test(gc_dump LIBRARIES lh_managed test_nettrace)
lh_test(graph_plan LIBRARIES lh_inspect)
lh_test(graph_stream LIBRARIES lh_confine lh_control test_mock_runtime NEEDS leakhound-inspect)
lh_test(ticks LIBRARIES lh_managed test_nettrace)
