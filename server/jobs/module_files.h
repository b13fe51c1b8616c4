// A module's binary and debug files as open descriptors: from the store, or else fetched from one
// agent that has them, checked against the module's id, and stored. One thread.
#pragma once

#include "server/hub/roster.h"
#include "server/store/modules.h"
#include "server/symbols/symbolize.h"

enum { MODULE_FILES_KEPT_OPEN = 16, MODULE_FILE_PARTS = LH__FILE_PART__SHARED_DEBUG + 1 };

struct open_module {
    int64_t id; // 0 while the slot is free
    uint64_t last_use;
    int fds[MODULE_FILE_PARTS];
};

/// Zeroed but for its first three fields, it is ready.
struct module_files {
    struct store *store;
    struct roster *roster;
    const char *scratch_folder; // for the open files, which have no names
    struct open_module open[MODULE_FILES_KEPT_OPEN];
    uint64_t uses;
};

void module_files_deinit(struct module_files *files);

/// The descriptors are borrowed until the next call. After a fetch, `module->parts` is to be saved.
LH_MUST_USE struct lh_error *module_files_get(struct module_files *files,
                                              struct stored_module *module,
                                              struct symbol_files *descriptors);
