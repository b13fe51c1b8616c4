// Where the folder of a process's memory cgroup is. /proc gives every cgroup as a path from the
// root of our own cgroup namespace, so in a container it names the others as "/../../pod/app".
#pragma once

#include "agent/collect/counters/skips.h"

/// Where the memory controller is mounted.
struct cgroup_mount {
    bool is_v1;
    const char *folder; // NULL if it is not
    const char *root;   // the cgroup that the folder shows
    const char *home;   // the folder of our namespace's root, if `root` is above that; or NULL
};

/// The mount that shows the most.
struct cgroup_mount cgroup_mount_find(struct lh_arena *arena, struct skips *skips);

/// Pure. The same from the text of /proc/self/mountinfo, with no `home`.
struct cgroup_mount cgroup_mount_parse(struct lh_arena *arena, const char *mountinfo);

/// Sets `home`, given the text of /proc/self/cgroup. The kernel hides the names that lead there, so
/// this searches the cgroups at that depth for our process.
void cgroup_mount_locate(struct lh_arena *arena, struct cgroup_mount *mount,
                         const char *membership);

/// Pure. The folder of the cgroup that the text of /proc/PID/cgroup names; NULL if the mount does
/// not show it.
char *cgroup_folder_parse(struct lh_arena *arena, const struct cgroup_mount *mount,
                          const char *membership);
