lh_test(config_files SOURCES ../base/capture.c LIBRARIES lh_agent_settings lh_server_settings)
target_compile_definitions(config_files_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

add_test(NAME alerts_syntax COMMAND promtool check rules deploy/prometheus/alerts.yml
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME alerts COMMAND promtool test rules ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yml)
set_tests_properties(alerts_syntax alerts PROPERTIES LABELS e2e)

add_library(test_deploy helm.c images.c kubelet.c)
target_link_libraries(test_deploy PUBLIC test_cli PRIVATE test_cgroup)
target_compile_definitions(test_deploy PUBLIC SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(test_deploy manual)
lh_test(chart LABEL e2e LIBRARIES test_deploy)
lh_test(images LABEL e2e LIBRARIES test_deploy NEEDS leakhound)
lh_test(pods LABEL e2e LIBRARIES test_deploy test_postgres NEEDS leakhound dripping_subject)

add_library(test_installed installed.c)
target_link_libraries(test_installed PUBLIC test_support)
target_compile_definitions(test_installed PRIVATE CMAKE_PROGRAM="${CMAKE_COMMAND}"
                                                  BUILD_FOLDER="${PROJECT_BINARY_DIR}")
add_dependencies(test_installed leakhound manual)

lh_test(install LABEL e2e LIBRARIES test_cli test_installed NEEDS errand_subject)
lh_test(maintainer_scripts LABEL e2e LIBRARIES lh_control test_installed)
target_compile_definitions(maintainer_scripts_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
lh_test(systemd LABEL e2e LIBRARIES lh_control test_installed)
