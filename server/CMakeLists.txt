add_subdirectory(analysis)
add_subdirectory(formats)
add_subdirectory(dossier)
add_subdirectory(symbols)
add_subdirectory(store)
add_subdirectory(hub)
add_subdirectory(jobs)
add_subdirectory(cluster)
add_subdirectory(import)
add_subdirectory(ingest)
add_subdirectory(api)
add_subdirectory(web)

add_library(lh_server_settings settings.c)
target_link_libraries(lh_server_settings PUBLIC lh_config lh_debuginfod lh_retention lh_web)

add_executable(leakhound-server job_settings.c main.c server.c state.c trust.c warden.c)
target_link_libraries(leakhound-server PRIVATE lh_api lh_cluster lh_ingest lh_server_settings
                      OpenSSL::Crypto)
