add_library(lh_procfs environment.c procfs.c reach.c)
target_link_libraries(lh_procfs PUBLIC lh_base)
