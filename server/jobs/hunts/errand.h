// What a hunt's machine asks its driver to do.
#pragma once

#include "server/jobs/hunts/record.h"

/// One command to one node. The driver fills in `failure`, or else `processes`.
struct errand {
    const char *node;
    Lh__HuntTarget *target; // NULL if it is about the whole node
    Lh__Command *command;
    const char *failure;
    Lh__ProcessOutcome **processes; // in the hunt's arena, as the record may keep them
    size_t process_count;
    // For a graph or a recording that has no `failure`, one of these. The result is not checked.
    const char *refusal;
    const Lh__CommandResult *result;
};

struct hunt_action {
    enum hunt_deed {
        HUNT_REST,   // nothing is left to do, ever
        HUNT_WAIT,   // until `due_unix_ms`
        HUNT_SURVEY, // answer with hunt_take_survey
        HUNT_JUDGE,  // answer with hunt_take_verdict
        // Send the errands at once, and answer with hunt_take_answers.
        HUNT_LOOK,
        HUNT_RAISE,
        HUNT_SNAPSHOT,
        HUNT_GRAPH,
        HUNT_RECORD,
        HUNT_SWEEP,
        HUNT_PUT_BACK,
    } deed;
    int64_t due_unix_ms;
    LH_VECTOR(struct errand) errands;
};

/// Adds an errand, unless one about the whole node is asked for and there already.
void errand_add(struct hunt *hunt, struct hunt_action *action, enum hunt_deed deed,
                const char *node, Lh__HuntTarget *target);

/// Adds one that orders this rate, where 0 is off, for this long, where 0 is for good.
void errand_add_order(struct hunt *hunt, struct hunt_action *action, enum hunt_deed deed,
                      Lh__HuntTarget *target, int64_t sample_bytes, int64_t for_ms);

void errand_add_graph(struct hunt *hunt, struct hunt_action *action, Lh__HuntTarget *target);
void errand_add_recording(struct hunt *hunt, struct hunt_action *action, Lh__HuntTarget *target,
                          int64_t for_ms);

bool errand_goes_to(const struct hunt_action *action, const char *node);

/// What the node said of this pid, or NULL.
Lh__ProcessOutcome *errand_outcome(const struct errand *errand, int64_t pid);

/// Lowers the time to wait for.
static inline void action_wake_by(struct hunt_action *action, int64_t due_unix_ms)
{
    action->due_unix_ms = LH_MIN(action->due_unix_ms, due_unix_ms);
}
