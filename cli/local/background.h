// A program of our own, run behind a command. It has a session of its own, so Ctrl-C reaches only
// the command, which decides when it ends; and it dies with the command, whatever kills that.
// The command must hold its signals (signals.h).
#pragma once

#include <sys/types.h>

#include "cli/local/preload.h"

struct background_plan {
    const char *program;          // as for lh_installed_path
    const char *const *arguments; // NULL-ended
    const char *variable;         // NAME=VALUE to add to its environment, or NULL
    /// NULL for a daemon, which never gets the probe, and is given --ready-fd and waited for.
    const struct probe_settings *probe;
};

/// Zeroed, it is not running.
struct background {
    const char *name;
    pid_t pid;
};

/// After a failure it may still need to be stopped.
LH_MUST_USE struct lh_error *background_start(struct lh_arena *arena,
                                              const struct background_plan *plan,
                                              struct background *process);

/// An error, once, if it has ended by itself.
LH_MUST_USE struct lh_error *background_check(struct background *process);

/// Asks it to end, and kills it if it has not after some seconds.
void background_stop(struct background *process);
