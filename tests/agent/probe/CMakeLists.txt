add_library(test_watched STATIC watched.c)
target_link_libraries(test_watched PUBLIC test_support lh_collect PRIVATE PkgConfig::libelf m)
add_dependencies(test_watched leakhound_probe)

lh_subject(heap_subject heap_subject.c)
target_link_libraries(heap_subject PRIVATE m)
lh_test(probe_heap LABEL probe LIBRARIES test_watched NEEDS heap_subject)
