lh_subject(errand_subject errand_subject.c)
lh_subject(static_subject errand_subject.c)
target_link_options(static_subject PRIVATE -static)

lh_test(demo LABEL e2e LIBRARIES test_cli NEEDS leakhound)
target_compile_definitions(demo_test PRIVATE SHOP_SOURCE="${PROJECT_SOURCE_DIR}/cli/demo/shop.c")
lh_subject(asan_subject asan_subject.cpp)
target_compile_options(asan_subject PRIVATE -fsanitize=address)
target_link_options(asan_subject PRIVATE -fsanitize=address)
lh_test(exec LABEL e2e LIBRARIES test_cli NEEDS leakhound asan_subject)
lh_test(run LABEL e2e LIBRARIES test_cli NEEDS leakhound errand_subject static_subject)
lh_test(up LABEL e2e LIBRARIES test_cli NEEDS leakhound errand_subject)

lh_subject(depot_subject depot_subject.c)
# The same program under another build-id, so that the server has to fetch it anew.
lh_subject(other_depot_subject depot_subject.c)
target_link_options(other_depot_subject PRIVATE -Wl,--build-id=md5)
lh_test(fleet LABEL e2e LIBRARIES test_cli m NEEDS leakhound depot_subject other_depot_subject)

lh_test(jit LABEL e2e LIBRARIES test_cli NEEDS leakhound stack_subject)
