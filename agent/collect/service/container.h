// Names a container from what /proc shows of it; no runtime is asked. Pure.
#pragma once

#include "agent/collect/service/control_group.h"

/// Each is "" if it cannot be read.
struct container_files {
    const char *mounts;           // /proc/PID/mountinfo
    const char *hostname, *hosts; // the first line of its /etc/hostname and /etc/hosts
    const char *machine_names[2]; // a container on the machine's network has its name
};

/// In Kubernetes, the pod's name without what its controller added, and then the container's name
/// unless that says the same. Elsewhere a host name that a person gave it. Otherwise NULL.
char *container_name(struct lh_arena *arena, const struct control_group *group,
                     const struct container_files *files);
