// A module's binary and debug files as open descriptors, from the store. Unless that has debug
// information, they are first fetched from one agent that has them, and checked. One thread.
#pragma once

#include "server/jobs/runner.h"
#include "server/store/modules.h"
#include "server/symbols/symbolize.h"

enum { MODULE_FILES_KEPT_OPEN = 48 };

struct open_file {
    int64_t number; // in the store; 0 while the slot is free
    uint64_t last_use;
    int fd;
};

/// Zeroed but for its folder, it is ready.
struct module_files {
    const char *scratch_folder; // for the open files, which have no names
    struct open_file open[MODULE_FILES_KEPT_OPEN];
    uint64_t uses;
};

void module_files_deinit(struct module_files *files);

/// The job's `own` is a struct module_files. The descriptors are borrowed until the next call.
/// `module->is_fetched` is to be saved.
LH_MUST_USE struct lh_error *module_files_get(const struct job_context *job,
                                              struct stored_module *module,
                                              struct symbol_files *descriptors);
