add_library(lh_service_names application.c container.c control_group.c service.c)
target_link_libraries(lh_service_names PUBLIC lh_procfs)
