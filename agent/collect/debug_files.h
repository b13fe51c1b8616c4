// Finds the files that have a binary's debug information, where gdb would look for them. A file is
// taken only if it has the build-id that it should have.
#pragma once

#include "agent/collect/modules.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct debug_search {
    struct lh_arena *arena;
    const char *debug_folder;  // where debug files are installed
    const char *id;            // of the module
    struct module_file binary; // its descriptor may be -1
};

/// Each gives a descriptor, or -1: of the debug file, and of the dwz file that either links to.
int debug_search_open(const struct debug_search *search);
int debug_search_open_shared(const struct debug_search *search);
