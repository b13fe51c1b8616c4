// What an ELF file has to name addresses by, and where it says that the rest of its debug
// information is. None of the file is trusted.
#pragma once

#include "proto/module_id.h"

enum { LH_MAX_DEBUG_LINK_BYTES = 4096 };

/// Absent texts are empty.
struct lh_debug_links {
    bool has_dwarf, has_dwarf_strings, has_zstd; // the last: such a section is compressed so
    bool has_symbols, has_mini_debug;
    bool has_code, has_shed_code;              // a debug file keeps only the headers of its code
    bool is_relocatable;                       // an object, or a dwz file
    bool is_split_part;                        // a .dwo or .dwp file
    char debug_name[LH_MAX_DEBUG_LINK_BYTES];  // .gnu_debuglink
    char shared_path[LH_MAX_DEBUG_LINK_BYTES]; // .gnu_debugaltlink
    struct lh_module_id shared_id;
};

LH_MUST_USE struct lh_error *lh_debug_links_of_file(int fd, struct lh_debug_links *links);
