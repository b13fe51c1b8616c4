// Turns observations into reports, and mends what the server's acknowledgements say that it lacks.
// No I/O and no clock.
//
// A process's description goes with each of its keyframes, so that pair is an anchor: whatever was
// lost before it, the server can store the process from there on, and asks for the stacks it lacks.
// In each chapter of the outbox a process begins with an anchor, and its stacks go again.
#pragma once

#include "agent/collect/observation.h"
#include "agent/spool/outbox.h"
#include "proto/stack.h"

enum { REPORTER_MOST_ENDED = 128 }; // kept until acknowledged, in case they must be sent again

struct reporter;

struct reporter_source {
    /// LH_NOT_FOUND if no snapshot of that process had the stack, and LH_UNAVAILABLE if the process
    /// has dropped it since.
    struct lh_error *(*read_stack)(void *context, uint64_t key, struct lh_arena *arena, uint64_t id,
                                   struct lh_raw_stack *stack);
    /// An ended process is needed no longer. Called only from reporter_flush.
    void (*forget)(void *context, uint64_t key);
    void *context;
};

/// Borrows the outbox. NULL if there is no memory.
LH_MUST_USE struct reporter *reporter_create(struct outbox *outbox, struct reporter_source source);
void reporter_destroy(struct reporter *reporter);

/// After a failure the snapshot is not reported, and the next follows on from the one before.
LH_MUST_USE struct lh_error *reporter_add(struct reporter *reporter,
                                          const struct observation *observation);
/// Adds a managed snapshot to the history `key`, which is tied to the running process `pid`, and is
/// dropped when that ends. LH_NOT_FOUND if there is none.
LH_MUST_USE struct lh_error *reporter_add_types(struct reporter *reporter, int64_t pid,
                                                uint64_t key,
                                                const struct compact_snapshot *snapshot);
LH_MUST_USE struct lh_error *reporter_add_node(struct reporter *reporter,
                                               const Lh__CounterReport *counters);
LH_MUST_USE struct lh_error *reporter_add_left_out(struct reporter *reporter,
                                                   const Lh__LeftOut *count);
LH_MUST_USE struct lh_error *reporter_add_inventory(struct reporter *reporter, int64_t now_unix_ms);
void reporter_add_trigger_news(struct reporter *reporter, const Lh__Report *news);

/// True once the server has caught up after a loss: a lost report may have told of a process's end.
bool reporter_owes_inventory(const struct reporter *reporter);

/// Puts what has been added into the outbox, and gives the sequence of the latest report.
uint64_t reporter_flush(struct reporter *reporter);

/// Releases the report, and adds what the server lacks.
LH_MUST_USE struct lh_error *reporter_acknowledge(struct reporter *reporter, const Lh__Ack *ack);

/// The age of the process's latest snapshot. False if the server will not have that one.
bool reporter_latest_age(const struct reporter *reporter, uint64_t key, int64_t *age_ms);
