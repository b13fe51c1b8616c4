lh_test(drop_in LIBRARIES lh_control)
lh_test(orders LIBRARIES lh_control)
lh_test(dump_shelf LIBRARIES lh_control)
