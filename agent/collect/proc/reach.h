// Reaches files by paths that a process chose, and so cannot be trusted. A file is first pinned
// (O_PATH), which has no effect on a device or a pipe, and opened only if it is a regular one.
#pragma once

#include <sys/stat.h>

#include "agent/collect/proc/procfs.h"

/// Pins the file as process `pid` would find it, or as the agent would if `pid` is 0. Gives -1
/// unless it is a regular file.
int reach_pin(pid_t pid, const char *path);

/// Pins whatever has this path for process `pid`; if that is a link, the link itself. Gives -1,
/// with errno, if it cannot.
int reach_pin_entry(pid_t pid, const char *path);

/// A descriptor to read a pinned file by, or -1.
int reach_open(int pin);

/// Whether the modes of the file let the user read it.
bool reach_may_read(const struct proc_user *user, int pin);

/// Whether those of the folders above it, as `pid` finds them, also let the user get to it.
bool reach_may_find(const struct proc_user *user, pid_t pid, int pin);

/// The path that a pinned file has or last had, with no links in it. NULL if it cannot be told.
char *reach_true_path(struct lh_arena *arena, int pin);

/// Changes whenever the file's contents may have, and is never 0.
uint64_t reach_stamp(const struct stat *file);
