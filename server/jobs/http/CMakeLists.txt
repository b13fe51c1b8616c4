add_library(lh_http transfer.c url.c)
target_link_libraries(lh_http PUBLIC lh_base PkgConfig::libcurl PRIVATE Threads::Threads)
