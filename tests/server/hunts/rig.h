// Hunts' machines over model nodes, with a fake clock. Between turns a hunt is only its packed
// record, as in the store, and every turn checks what must always hold.
#pragma once

#include "server/jobs/hunts/machine.h"
#include "tests/server/hunts/model_node.h"

enum { RIG_MOST_NODES = 100, RIG_MOST_HUNTS = 3 };

#define RIG_TYPE "System.Byte[]"

struct rig_hunt {
    int number; // 0 while the place is free
    const char *stopped_by;
    struct lh_arena arena;
    struct lh_bytes body;
};

/// What goes wrong in a turn.
enum rig_fault {
    RIG_NO_FAULT,
    RIG_KILLED_BEFORE_ACTING,
    RIG_KILLED_AFTER_ACTING,
    RIG_COMMAND_LOST,
    RIG_ANSWER_LOST,
    RIG_COMMAND_LATE, // it waits on the node, and only a look overtakes it
    RIG_FAULTS,
};

struct rig {
    int64_t now_unix_ms;
    struct model_node nodes[RIG_MOST_NODES];
    size_t node_count;
    struct rig_hunt hunts[RIG_MOST_HUNTS];
    int hunts_started;
    int64_t counters_span_ms;
    /// A letter each: L for a leak, S for a faster suspect, s for a slower, M for a leak of
    /// RIG_TYPE.
    const char *findings;
    int64_t pause_us;      // of each heap graph
    const char *allocator; // that each recording sees allocate 1 MiB of RIG_TYPE; may be NULL
    enum rig_fault fault;  // of the next turn that acts
    struct {
        Lh__Command *command;
        int hunt;
    } late[RIG_MOST_NODES];
};

/// Nodes n00, n01 and so on, with nothing on them.
struct rig *rig_create(size_t node_count);
void rig_destroy(struct rig *rig);

/// `service` may be NULL.
Lh__HuntStartQuery *rig_query(const char *service);

/// NULL if there is no room.
struct rig_hunt *rig_start(struct rig *rig, const Lh__HuntStartQuery *query);

/// Returns the action without its errands. A wait does not move the clock.
struct hunt_action rig_turn(struct rig *rig, struct rig_hunt *stored);

/// Has the nodes carry out the commands that wait there.
void rig_flush(struct rig *rig);

/// Takes turns for this long, or until the hunt is at rest.
void rig_run(struct rig *rig, struct rig_hunt *hunt, int64_t duration_ms);

Lh__HuntRecord *rig_record(const struct rig_hunt *hunt, struct lh_arena *arena);

/// Every running process that no hunt has now is as if there had never been one.
void rig_check_all_is_back(const struct rig *rig);
