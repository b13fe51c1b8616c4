pkg_check_modules(liblzma REQUIRED IMPORTED_TARGET liblzma)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE demangle.h PATH_SUFFIXES libiberty REQUIRED)

# A library only so that tests and the fuzzer can call it; static, as libiberty is.
add_library(lh_resolve STATIC dwarf_frames.c dwarf_index.c dwarf_name.c elf_image.c range_index.c
                              readable.c resolve.c sandbox.c symbol_table.c unwind_table.c)
target_include_directories(lh_resolve SYSTEM PRIVATE ${IBERTY_INCLUDE})
target_link_libraries(lh_resolve
  PUBLIC lh_model lh_confine
  PRIVATE PkgConfig::libdw PkgConfig::libelf PkgConfig::liblzma ${IBERTY_LIBRARY})

add_executable(leakhound-symbolize main.c)
target_link_libraries(leakhound-symbolize PRIVATE lh_resolve)
set_target_properties(leakhound-symbolize PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/leakhound)
