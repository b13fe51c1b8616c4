lh_test(delta LIBRARIES lh_model SOURCES heap_model.c)
lh_test(module_id LIBRARIES lh_model)

add_library(link_fixture link_fixture.c)
target_link_libraries(link_fixture PUBLIC lh_link test_support OpenSSL::SSL)
lh_test(link LIBRARIES link_fixture)
