add_library(lh_config config.c)
target_link_libraries(lh_config PUBLIC lh_base PRIVATE PkgConfig::inih)
