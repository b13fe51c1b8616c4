add_subdirectory(helper)

# No ELF or DWARF library: only the helper program reads the files.
add_library(lh_symbols helper_process.c reply.c symbolize.c)
target_link_libraries(lh_symbols PUBLIC lh_model)
add_dependencies(lh_symbols leakhound-symbolize)
