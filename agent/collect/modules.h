// The executables and libraries that ledgers name: their ids, and how to get at their files when
// the server asks, which may be after the process and even the file's name have gone.
#pragma once

#include "agent/collect/process.h"
#include "proto/module_id.h"
#include "proto/stack.h"

enum {
    MODULES_MOST_PINNED = 128,  // descriptors kept for files that the server may yet want
    MODULES_MOST_UNUSED = 1024, // modules remembered after their last process
};

struct modules;

/// NULL if there is no memory.
LH_MUST_USE struct modules *modules_create(void);
void modules_destroy(struct modules *modules);

/// The modules of one process. It must not outlive `modules`.
struct module_set;

/// Pins the process's executable. NULL if there is no memory.
LH_MUST_USE struct module_set *module_set_create(struct modules *modules,
                                                 const struct process *process);
void module_set_destroy(struct module_set *set);

/// The result lasts as long as the set. A file with no build-id is read to make an id only if the
/// process's user could read it. NULL if there is no memory.
const struct lh_module *module_set_identify(struct module_set *set, const char *path,
                                            struct lh_bytes build_id);

/// About how much memory the set keeps in use.
size_t module_set_bytes(const struct module_set *set);

/// Notes that the server is being told of a module that a set gave, and so may fetch it.
void module_mark_reported(const struct lh_module *module);

/// Lets go of files pinned long ago, since a pin keeps a deleted file's space and its mount busy.
void modules_unpin_old(struct modules *modules, int64_t now_boot_ms);

/// An open file that has a module's id.
struct module_file {
    int fd;
    pid_t pid;        // a process that used it; it may have ended
    const char *path; // as that process named it; valid until a set is destroyed
};

/// LH_NOT_FOUND if no such module was reported. `file->fd` is -1 if its file is out of reach.
LH_MUST_USE struct lh_error *modules_open(struct modules *modules, const char *id,
                                          struct module_file *file);
