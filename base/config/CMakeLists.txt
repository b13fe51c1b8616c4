add_library(lh_config config.c exposure.c program.c settings.c variables.c)
target_link_libraries(lh_config PUBLIC lh_base PRIVATE PkgConfig::inih)
