// Reads a ledger's stacks, and remembers only where each is, what its id is, and what its
// generated frames are called. A part of the ledger reader.
#pragma once

#include "agent/collect/ledger_frames.h"
#include "agent/collect/perf_map.h"
#include "base/vector.h"

struct ledger_row;

/// There is one for each record, of the stack that it had when a row last named it.
struct known_stack {
    uint32_t offset, check;
    uint64_t id;
};

/// Zeroed but for what `frames` needs, it is empty.
struct ledger_stacks {
    struct ledger_frames frames;
    LH_VECTOR(struct known_stack) known;
    size_t sorted_count;  // the first so many are in the order of their ids
    struct lh_map copies; // by offset: the new stacks that the probe may overwrite
    struct lh_arena copy_arena;

    struct perf_map *perf_map; // borrowed; NULL if there is none
    uint64_t perf_map_stamp;   // when it was last read for all stacks
    struct lh_map generated;   // by offset, for each stack with generated frames: their names
    size_t generated_frames;
};

void ledger_stacks_deinit(struct ledger_stacks *stacks);

/// Learns the stacks of the rows that have samples, and sorts `known` by id. Each row's place is
/// then 1 + the index of its stack, or 0 if that is unknown or has been overwritten, so that its
/// samples are gone too. An id changes when the perf map comes to name a frame that it lacked.
LH_MUST_USE struct lh_error *ledger_stacks_identify(struct ledger_stacks *stacks,
                                                    const struct ledger_row *rows, size_t row_count,
                                                    uint32_t *places);

void ledger_stacks_drop_copies(struct ledger_stacks *stacks);

size_t ledger_stacks_held_bytes(const struct ledger_stacks *stacks);

LH_MUST_USE struct lh_error *ledger_stacks_read(struct ledger_stacks *stacks,
                                                struct lh_arena *arena, uint64_t id,
                                                struct lh_raw_stack *stack);
