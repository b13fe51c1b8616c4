// A running process of this agent's, probed or not, as the collector last knew it.
#pragma once

#include <sys/types.h>

#include "agent/collect/counters/cgroups.h"
#include "base/hash.h"

/// It borrows all that it points to.
struct resident {
    uint64_t identity; // outlasts an attach and a restart of the agent, but not a change of name
    pid_t pid;
    const char *service, *version; // the version may be empty
    struct cgroup *cgroup;         // NULL if unknown
};

typedef void resident_fn(void *context, const struct resident *resident);

static inline uint64_t resident_identity(uint64_t boot_hash, const struct resident *resident,
                                         uint64_t start_ticks)
{
    uint64_t process = lh_hash_add(lh_hash_add(boot_hash, (uint64_t)resident->pid), start_ticks);
    return lh_hash_text(lh_hash_text(process, resident->service), resident->version);
}
