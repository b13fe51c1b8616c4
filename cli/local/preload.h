// The environment that loads the probe into a program. These calls change this process's own, for
// the programs that it starts or becomes.
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

/// What is NULL or 0 is left as the environment has it.
struct probe_settings {
    const char *service, *version;
    const char *agent; // its address; see agent/probe/rendezvous.h
    int64_t sample_bytes;
    bool no_follow_exec;
};

/// Puts the probe first in LD_PRELOAD, in place of any copy that is there. Fails if the probe is
/// missing, or lies where LD_PRELOAD cannot name it.
LH_MUST_USE struct lh_error *preload_add(struct lh_arena *arena,
                                         const struct probe_settings *settings);

/// Takes every copy of the probe out of LD_PRELOAD.
LH_MUST_USE struct lh_error *preload_remove(void);
