// Finds on this machine the files that name the addresses of a core: at the module's own path,
// beside the core, and anywhere under the paths of --symbols. Only a build-id makes a match.
#pragma once

#include "base/map.h"
#include "cli/command.h"
#include "proto/stack.h"
#include "server/symbols/symbolize.h"

struct module_search {
    struct lh_arena arena;
    const char *core_path;
    struct lh_map given; // the hash of a build-id, to the files of --symbols that have it
};

/// Reads the build-ids under --symbols. Call module_search_deinit even after a failure.
LH_MUST_USE struct lh_error *module_search_init(struct module_search *search,
                                                const struct invocation *call,
                                                const char *core_path);
void module_search_deinit(struct module_search *search);

struct found_module {
    struct symbol_files files;
    /// Why there is neither a binary nor a debug file, as a clause; NULL if there is one.
    const char *absence;
};

/// For `LH_AUTO(found_module_close)`.
struct found_module module_search_open(struct module_search *search,
                                       const struct lh_module *module);
void found_module_close(struct found_module *found);
