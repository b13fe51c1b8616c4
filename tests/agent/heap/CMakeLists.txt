add_library(test_model_heap STATIC model_heap.c)
target_link_libraries(test_model_heap PUBLIC lh_heap)
lh_test(heap_model LIBRARIES test_model_heap)

lh_subject(holding_subject holding_subject.c)
lh_subject(holding_subject_lsan holding_subject.c)
target_link_options(holding_subject_lsan PRIVATE -fsanitize=leak)
lh_test(heap_scan LABEL probe LIBRARIES lh_control
        NEEDS leakhound-inspect leakhound_probe holding_subject holding_subject_lsan)
