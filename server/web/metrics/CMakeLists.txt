add_library(lh_metrics exposition.c finding_metrics.c fleet_metrics.c metrics.c server_metrics.c)
target_link_libraries(lh_metrics PUBLIC lh_web_exchange)
