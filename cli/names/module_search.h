// Finds on this machine the files that name the addresses of a core or a profile: at the module's
// own path, beside that file, and anywhere under the paths of --symbols. Only a build-id makes a
// match here.
#pragma once

#include "base/map.h"
#include "cli/command.h"
#include "proto/stack.h"
#include "server/symbols/symbolize.h"

struct given_binary {
    const char *path;
    bool is_named; // itself, and not just its folder
};

struct module_search {
    struct lh_arena arena;
    const char *core_path;
    struct lh_map given; // the hash of a build-id, to the files of --symbols that have it
    LH_VECTOR(struct given_binary) binaries; // of --symbols, with a build-id or without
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

// For a caller that has no build-id, and tells the binary in another way:

/// The base name of `path` and `suffix`, in the core's folder. NULL if there is no memory.
const char *module_search_beside(struct module_search *search, const char *path,
                                 const char *suffix);

/// Opens the debug files that go with `files->binary`, which may be -1.
void module_search_add_debug(struct module_search *search, const struct lh_module *module,
                             struct symbol_files *files);

/// Why the file at a module's own path was of no use, as a clause.
const char *module_absence(const char *path);
