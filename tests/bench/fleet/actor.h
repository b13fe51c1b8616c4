// One simulated agent on a real link. Like the real one it sends its stacks first, keeps a window
// of unacknowledged reports, backs off when it loses the server, and follows each welcome with its
// triggers and an inventory. It has no binaries to give. The simulator's thread only.
#pragma once

#include <stdatomic.h>

#include "agent/redial.h"
#include "proto/link.h"
#include "tests/bench/fleet/cast.h"

/// What the actors share. Any thread may use the atomic fields.
struct stage {
    uv_loop_t loop;
    struct cast cast;
    const char *server;
    bool is_closing;
    atomic_bool is_holding; // no more snapshots are taken

    atomic_llong settled; // agents that have had this connection's inventory acknowledged
    atomic_llong unacknowledged, welcomes, dials;
    struct lh_error *_Atomic fault; // the first thing that the server should not have done
};

struct errand {
    enum { ERRAND_STACKS, ERRAND_STEP, ERRAND_HOLDING, ERRAND_INVENTORY } kind;
    int64_t number; // the step, or the inventory's time
};

/// Fill in the first three fields.
struct actor {
    struct stage *stage;
    size_t node;
    struct lh_tls *tls;

    struct lh_link *link;
    uv_timer_t step_timer, dial_timer;
    struct redial redial;
    bool is_welcomed;
    LH_VECTOR(struct errand) errands; // [i] is the report with sequence i + 1
    size_t sent, acknowledged, settles_at;
    int64_t steps;
    uint64_t trigger_digest;
    LH_VECTOR(uint64_t) trigger_ids;
    uint64_t snapshot_command;
    size_t answers_at; // the report whose Ack that command's result follows; 0 for none
};

void actor_start(struct actor *actor);

/// Once the loop has run out, call actor_deinit.
void actor_close(struct actor *actor);
void actor_deinit(struct actor *actor);
