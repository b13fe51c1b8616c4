// A core file that the user names, and names for its addresses from the binaries on this machine.
#pragma once

#include "agent/core/core.h"
#include "cli/command.h"
#include "proto/fleet.h"

/// Zeroed, it is closed.
struct core_file {
    const char *path;
    struct lh_bytes bytes;
    struct core core;
    int64_t time_unix_ms; // the core's own or, if it has none, that of the file's last change
};

/// Also true of what is mistaken for one, and core_file_open explains: any ELF or compressed file.
/// False if it cannot be read.
bool core_file_is_one(const char *path);

/// Errors name the path.
LH_MUST_USE struct lh_error *core_file_open(struct lh_arena *arena, const char *path,
                                            struct core_file *file);
void core_file_close(struct core_file *file);

/// Gives one stack for each of the table's. Binaries that are missing or of another build get a
/// note, and leave their frames as module and offset.
LH_MUST_USE struct lh_error *core_file_name_stacks(struct invocation *call,
                                                   const struct core_file *file,
                                                   const Lh__StackTable *table,
                                                   struct lh_arena *arena,
                                                   struct lh_stack **stacks);
