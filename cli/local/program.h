// The user's program: becoming it, or starting it and staying until all that it started has ended.
// Either way it keeps the descriptors, terminal and signal dispositions that this process was
// given.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "cli/local/signals.h"

/// Returns only if it fails, with the `status` that a shell would give.
LH_MUST_USE struct lh_error *program_become(char *const *argv, int *status);

typedef LH_VECTOR(pid_t) pid_list;

struct program {
    struct lh_arena *arena;
    const struct signals *signals;
    pid_t pid;
    bool has_ended;
    int status; // once it has ended or failed to start, as a shell would give it

    pid_list strangers; // our children from before, which are none of its doing
    pid_list members;   // it, and the processes it left that we adopted
    pid_list stopped;   // those that have been sent `stop_signal`
    int stop_signal;    // 0 until we are asked to stop
};

enum program_event {
    PROGRAM_GOES_ON,
    PROGRAM_LEFT_OTHERS, // it has just ended, but processes that it started run on
    PROGRAM_ABANDONED,   // those outlived a request to stop, and another has come
    PROGRAM_FINISHED,
};

/// `program` has its arena and signals set.
LH_MUST_USE struct lh_error *program_start(struct program *program, char *const *argv);

/// Waits for one signal and deals with it: passes it on, or notes which children have ended.
LH_MUST_USE struct lh_error *program_step(struct program *program, enum program_event *event);
