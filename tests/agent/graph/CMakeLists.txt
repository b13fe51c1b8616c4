add_library(test_sketch STATIC sketch.c)
target_link_libraries(test_sketch PUBLIC test_support lh_graph)

lh_test(graph_properties SOURCES naive.c random_heap.c LIBRARIES test_sketch)
lh_test(holdings LIBRARIES test_sketch)
lh_test(path_folding LIBRARIES test_sketch)
