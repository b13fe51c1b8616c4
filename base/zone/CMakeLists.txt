add_library(lh_zone civil.c rule.c zone.c zone_files.c)
target_link_libraries(lh_zone PUBLIC lh_base)
