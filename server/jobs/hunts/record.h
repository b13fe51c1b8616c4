// One hunt in memory for one turn, and what every part of its machine does with it.
#pragma once

#include "base/clock.h"
#include "proto/hunt_record.pb-c.h"
#include "proto/pb.h"

#define HUNT_STATE(name) LH__HUNT__STATE__##name
#define HUNT_ENDING(name) LH__HUNT__ENDING__##name
#define TARGET_STATE(name) LH__HUNT_PROCESS__STATE__##name
#define TARGET_ROLE(name) LH__HUNT_PROCESS__ROLE__##name

enum {
    HUNT_MOST_NODES = 200,
    HUNT_PROCESSES_PER_NODE = 4,
    HUNT_NODES_AT_ONCE = 3,
    HUNT_MOST_TARGETS = 4000,
    HUNT_MOST_PROGRESS = 500,
    HUNT_MOST_MISSING = 200,
    /// Orders outlast the hunt by this, so that its last snapshots are of sampled processes.
    HUNT_GRACE_MS = 2 * LH_SECOND_MS,
};

/// The machine's functions cannot fail but for memory, which they note here: the caller checks
/// once, and then neither saves the record nor acts.
struct hunt {
    struct lh_arena *arena;
    Lh__HuntRecord *record;
    int64_t now_unix_ms;
    bool lacks_memory;
};

/// "" if there is no memory.
LH_PRINTF(2, 3) char *hunt_text(struct hunt *hunt, const char *format, ...);

/// An initialised message, or NULL.
void *hunt_new(struct hunt *hunt, const ProtobufCMessageDescriptor *type);

/// Appends a pointer to a repeated field, also one that was unpacked, which LH_PB_ADD cannot.
#define HUNT_ADD(hunt, message, field, value)                                                      \
    ((message)->field = hunt_append(hunt, (void *)(message)->field, &(message)->n_##field, value))
void *hunt_append(struct hunt *hunt, void *items, size_t *count, void *item);

/// Closes the gap in a repeated field of pointers.
void hunt_remove(void *items, size_t *count, size_t index);

/// Adds a line to the log. `node` may be NULL.
LH_PRINTF(3, 4) void hunt_log(struct hunt *hunt, const char *node, const char *format, ...);
LH_PRINTF(3, 4) void hunt_warn(struct hunt *hunt, const char *node, const char *format, ...);

/// With `reason` NULL, the node has answered and is missing no longer.
void hunt_note_missing(struct hunt *hunt, const char *node, const char *reason);
bool hunt_is_missing(const struct hunt *hunt, const char *node);

/// From here on it only puts back. The first reason stands.
void hunt_begin_ending(struct hunt *hunt, Lh__Hunt__Ending ending, char *why);

/// Every process that has the hunt's rate is now to be put back, and no other is to get it.
void hunt_release_targets(struct hunt *hunt);

/// NULL if there is no room.
Lh__HuntTarget *hunt_add_target(struct hunt *hunt, const char *node, int64_t pid);

/// The target gets this state, and its place is to be filled.
void hunt_give_up(struct hunt *hunt, Lh__HuntTarget *target, Lh__HuntProcess__State state,
                  const char *reason);

/// For a node that did not answer: each wait is twice the last, up to a minute.
void hunt_retry_later(const struct hunt *hunt, Lh__HuntTarget *target);

static inline bool hunt_is_managed(const Lh__Hunt *shown)
{
    return shown->kind == LH__KIND__MANAGED;
}

static inline int64_t hunt_duration_ms(const Lh__Hunt *shown)
{
    return shown->until_unix_ms - shown->started_unix_ms;
}

/// When the target's order runs out, by the server's clock.
static inline int64_t hunt_deadline_unix_ms(const struct hunt *hunt, const Lh__HuntTarget *target)
{
    return hunt->record->hunt->until_unix_ms + HUNT_GRACE_MS + target->stagger_ms;
}

#define FOR_TARGETS(target, record)                                                                \
    for (size_t target##_at = 0; target##_at < (record)->n_targets; target##_at++)                 \
        for (Lh__HuntTarget * (target) = (record)->targets[target##_at]; (target); (target) = NULL)

bool target_is_on(const Lh__HuntTarget *target, const char *node);

/// It gives snapshots for the hunt.
bool target_is_watched(const Lh__HuntTarget *target);

/// It is watched, or on its way to that.
bool target_is_live(const Lh__HuntTarget *target);

/// Whether the hunt has a process of the service on the node, or has yet to put one back.
bool hunt_holds(const Lh__HuntRecord *record, const char *node, const char *service);

/// How many nodes have a target that passes the test.
int64_t hunt_count_nodes(const Lh__HuntRecord *record, bool (*test)(const Lh__HuntTarget *));
