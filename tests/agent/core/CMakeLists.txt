lh_test(core LIBRARIES lh_core test_core_builder)
lh_test(core_ledger LIBRARIES lh_core test_core_builder)
