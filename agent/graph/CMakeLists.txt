add_library(lh_graph
  arrays.c
  buckets.c
  components.c
  cycles.c
  dominators.c
  fold.c
  holders.c
  holdings.c
  lost.c
  paths.c
  renumber.c
  retention.c
  sole_roots.c
  spans.c
  vote.c
)
target_link_libraries(lh_graph PUBLIC lh_model)
