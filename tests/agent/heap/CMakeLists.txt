add_library(test_model_heap STATIC model_heap.c)
target_link_libraries(test_model_heap PUBLIC lh_heap)
lh_test(heap_model LIBRARIES test_model_heap)
