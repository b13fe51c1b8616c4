add_subdirectory(analysis)
add_subdirectory(formats)
add_subdirectory(formats/export)
add_subdirectory(symbols)
add_subdirectory(store)
add_subdirectory(hub)
add_subdirectory(jobs)
add_subdirectory(cluster)
add_subdirectory(ingest)
add_subdirectory(api)

add_executable(leakhound-server main.c server.c state.c trust.c warden.c)
target_link_libraries(leakhound-server PRIVATE lh_api lh_cluster lh_config lh_ingest lh_retention
                      OpenSSL::Crypto)
