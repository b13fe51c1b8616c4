// Puts what a file says into a fleet, whatever its format and order: each stack once, each
// snapshot with its process. Everything given is copied.
#pragma once

#include "proto/fleet.h"

/// As a snapshot's `age_ms`: count from the process's first snapshot.
#define AGE_UNKNOWN INT64_C(-1)

enum {
    FILE_MAX_FRAMES = 4096,     // in a stack
    FILE_MAX_TEXT_BYTES = 4096, // in a name; a longer one is cut
};

struct fleet_builder {
    struct lh_fleet *fleet;
    struct lh_map process_numbers;  // by the hash of a process's identity
    struct lh_map node_numbers;     // from 1, by the hash of a name
    struct lh_map latest_times;     // by process number, for the processes that were added to
    struct lh_map snapshot_numbers; // by the hash of a process and a moment
};

/// The fleet may already hold other files. Call fleet_builder_deinit even after a failure.
LH_MUST_USE struct lh_error *fleet_builder_init(struct fleet_builder *builder,
                                                struct lh_fleet *fleet);
void fleet_builder_deinit(struct fleet_builder *builder);

/// Of all that its frames say.
uint64_t hash_stack(const struct lh_stack *stack);

/// Equal stacks get the same id.
LH_MUST_USE struct lh_error *fleet_builder_add_stack(struct fleet_builder *builder,
                                                     const struct lh_stack *stack, uint64_t *id);

/// Its place among the fleet's processes, or the one that it would get.
size_t fleet_builder_process_number(const struct fleet_builder *builder,
                                    const struct lh_history *process);

/// Of `process` all but the snapshots is used. A snapshot that the fleet already has is passed
/// over; a different one for the same process and moment is an error.
LH_MUST_USE struct lh_error *fleet_builder_add_snapshot(struct fleet_builder *builder,
                                                        const struct lh_history *process,
                                                        const struct lh_snapshot *snapshot);

/// For a process that comes with no snapshot. Otherwise as above.
LH_MUST_USE struct lh_error *fleet_builder_add_counters(struct fleet_builder *builder,
                                                        const struct lh_history *process);

/// Adds these counters, which may be none, to those that the node has.
LH_MUST_USE struct lh_error *fleet_builder_add_node(struct fleet_builder *builder,
                                                    const struct lh_node_history *given);

/// Puts the histories in order. Only then is the fleet fit for use.
void fleet_builder_finish(struct fleet_builder *builder);
