// Which systemd service or container a process is in, by the text of /proc/PID/cgroup, v1 or v2. A
// path may lack its start, as seen from another cgroup namespace.
#pragma once

#include <sys/types.h>

#include "base/arena.h"

/// At most one text is set, for whichever is innermost. They are cleaned.
struct control_group {
    const char *unit;      // such as "nginx.service"
    const char *container; // its id
    bool is_in_pod;        // false does not rule it out
};

/// Pure.
struct control_group control_group_parse(struct lh_arena *arena, const char *cgroups);

/// Empty if it cannot be read.
struct control_group control_group_read(struct lh_arena *arena, pid_t pid);
