// What a process's environment says of who it is. The parser is pure.
#pragma once

#include "agent/collect/proc/procfs.h"

/// The texts point into what was parsed. They are "" if unset, and are not cleaned.
struct environment {
    /// False if it is empty, unreadable, or overwritten, as by a server that sets its title.
    bool is_intact;
    const char *service, *version, *agent, *home, *preload, *temporary_folder;
    const char *diagnostics_switch; // the setting that closes .NET's diagnostics socket, or NULL
};

/// `bytes` is followed by a NUL.
struct environment environment_parse(struct lh_bytes bytes);
struct environment environment_read(struct lh_arena *arena, pid_t pid);

/// A file of /proc/PID, followed by a NUL. Empty if it cannot be read.
struct lh_bytes environment_read_file(struct lh_arena *arena, pid_t pid, const char *name);
