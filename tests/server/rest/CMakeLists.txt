add_library(test_openapi document.c)
target_link_libraries(test_openapi PUBLIC test_cli)
target_compile_definitions(test_openapi PUBLIC SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

lh_test(rest_forms LIBRARIES lh_rest)
lh_test(openapi LIBRARIES lh_rest test_openapi NEEDS write_openapi)
