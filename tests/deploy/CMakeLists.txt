lh_test(config_files SOURCES ../base/capture.c LIBRARIES lh_agent_settings lh_server_settings)
target_compile_definitions(config_files_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
