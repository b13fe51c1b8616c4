lh_test(core LIBRARIES lh_core test_core_builder)
