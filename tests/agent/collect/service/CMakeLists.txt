lh_test(application LIBRARIES lh_service_names)
lh_test(service_names LIBRARIES lh_service_names)
