find_program(PROTOC NAMES protoc protoc-c REQUIRED)

set(generated)
file(GLOB definitions CONFIGURE_DEPENDS *.proto)
foreach(definition IN LISTS definitions)
  get_filename_component(name ${definition} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.pb-c.c ${name}.pb-c.h
    COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR} ${definition}
    DEPENDS ${definitions})
  list(APPEND generated ${name}.pb-c.c)
endforeach()
add_custom_target(generated_sources DEPENDS ${generated}) # all that the linter needs built

# The model, and what is read from ELF files. It has no sockets, and writes no files.
add_library(lh_model ${generated}
  allocations.c
  control.c
  counters.c
  debug_links.c
  delta_encode.c
  delta_reader.c
  delta_replay.c
  delta_rules.c
  dump.c
  elf_file.c
  endpoint.c
  executable.c
  fleet.c
  frames.c
  identity.c
  import.c
  import_names.c
  json.c
  module_id.c
  pb.c
  pb_columns.c
  plain_name.c
  preload.c
  rows.c
  sample.c
  snapshot.c
  stack.c
  symbol_file.c
  trigger.c
  view.c
)
target_link_libraries(lh_model PUBLIC lh_base PkgConfig::libprotobuf-c
                      PRIVATE OpenSSL::Crypto m)

# Their loops over columns gain from vectors, which -O2 leaves out.
set_source_files_properties(delta_reader.c delta_replay.c pb_columns.c
                            PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)

# The link: certificates, TLS and frames.
add_library(lh_link
  certificate.c
  client.c
  credentials.c
  dial.c
  frame.c
  link.c
  mark.c
  own_authority.c
  renewal.c
  tls.c
  tls_session.c
  token.c
  x509.c
)
target_link_libraries(lh_link PUBLIC lh_model PkgConfig::libuv PRIVATE OpenSSL::SSL)

# The loader writes to every table of fields that a program has, so each must be able to drop those
# that it never uses.
set_source_files_properties(${generated} client.c
                            PROPERTIES COMPILE_OPTIONS "-fdata-sections;-ffunction-sections")
