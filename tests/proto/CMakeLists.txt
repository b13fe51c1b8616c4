lh_test(delta LIBRARIES lh_model SOURCES heap_model.c)
