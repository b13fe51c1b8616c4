add_library(lh_heap
  areas.c
  blocks.c
  estimates.c
  glibc_arenas.c
  glibc_caches.c
  glibc_chunks.c
  inventory.c
  labels.c
  legend.c
  links.c
  roots.c
  samples.c
  scan.c
  stdio_buffers.c
  threads.c
)
target_link_libraries(lh_heap PUBLIC lh_core PRIVATE lh_graph m)
