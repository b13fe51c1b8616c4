// The files that a process has mapped, from /proc/PID/maps.
#pragma once

#include "agent/collect/proc/procfs.h"

struct mapping {
    uint64_t start, end, offset, inode;
    bool is_code;
    bool is_deleted;  // or replaced
    const char *path; // as the agent would name it, without " (deleted)"
};

/// Cuts `line` up, and points into it. False for a line with no file.
bool maps_parse_line(char *line, struct mapping *mapping);

/// Gives true to stop. `line` has no newline, and may be cut up. One that is too long to hold a
/// path is not `whole`, and the rest of it is skipped.
typedef bool maps_line_fn(void *context, char *line, bool is_whole);

/// Reads the process's file `name`, which is "maps" or "smaps". Gives 0 or an errno.
int maps_read_lines(pid_t pid, const char *name, maps_line_fn *take, void *context);

/// Gives true to stop.
typedef bool maps_visit_fn(void *context, const struct mapping *mapping);

/// True if `visit` stopped it. A process that we may not look into has no mappings.
bool maps_search(pid_t pid, maps_visit_fn *visit, void *context);
