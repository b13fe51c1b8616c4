// The memory cgroups, v1 or v2, that the agent's processes are in: their use, limits and OOM kills.
// Each is read at most once a turn, however many processes it has.
#pragma once

#include "agent/collect/counters/cgroup_mount.h"
#include "base/map.h"
#include "proto/sample.h"

struct cgroup;

/// Zeroed but for its first two fields, it is empty.
struct cgroups {
    struct cgroup_mount mount;
    struct skips *skips;
    struct lh_map by_folder;
    uint64_t turn; // raise it to have the figures read afresh
};

/// Every cgroup must have been released.
void cgroups_deinit(struct cgroups *cgroups);

/// A new reference to the cgroup of a folder under the mount, or NULL if there is no memory.
struct cgroup *cgroups_get(struct cgroups *cgroups, const char *folder);
void cgroup_release(struct cgroup *cgroup);

/// Adds the use and limit of the cgroup or ancestor with the least room left.
void cgroup_read(struct cgroup *cgroup, struct lh_sample *sample);

/// The lowest of `most_bytes` and the limits of the cgroup, which may be NULL, and its ancestors.
/// They may have been read up to half a minute ago.
int64_t cgroup_least_limit(struct cgroup *cgroup, int64_t most_bytes, int64_t now_boot_ms);

/// The OOM kills in it that are neither claimed nor forgotten; -1 if they cannot be read.
int64_t cgroup_new_kills(struct cgroup *cgroup);
void cgroup_claim_kill(struct cgroup *cgroup);
void cgroups_forget_kills(struct cgroups *cgroups);
