set(document ${PROJECT_SOURCE_DIR}/docs/openapi.json)

add_custom_command(
  OUTPUT forms.pb-c.c forms.pb-c.h
  COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/forms.proto
  DEPENDS forms.proto)
add_custom_command(
  OUTPUT document.c
  COMMAND ${CMAKE_COMMAND} -DDOCUMENT=${document} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_document.cmake
  DEPENDS ${document} embed_document.cmake)
add_custom_target(generated_rest DEPENDS forms.pb-c.c document.c)
add_dependencies(generated_sources generated_rest)

add_library(lh_rest document.c forms.pb-c.c
  customs.c
  files.c
  form.c
  import.c
  keys.c
  rest.c
  routes.c
  values.c
)
target_link_libraries(lh_rest PUBLIC lh_web_exchange PRIVATE lh_export lh_formats lh_link PkgConfig::jansson m)
add_dependencies(lh_rest generated_rest)

# Writes the document, and is no part of the server: `cmake --build build --target openapi`.
add_executable(write_openapi openapi/comments.c openapi/main.c openapi/paths.c openapi/schemas.c
               openapi/summaries.c)
target_link_libraries(write_openapi PRIVATE lh_rest PkgConfig::jansson)
set_target_properties(write_openapi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_custom_target(openapi COMMAND write_openapi ${PROJECT_SOURCE_DIR} ${document})
