// Reads a ledger's stacks, and remembers only where each is and what its id is.
// A part of the ledger reader.
#pragma once

#include "agent/collect/ledger_reader.h"
#include "base/vector.h"

struct known_stack {
    uint64_t offset, id;
};

/// Zeroed but for the first three fields, it is empty.
struct ledger_stacks {
    int fd; // borrowed
    ledger_identify_fn *identify;
    void *context;
    struct lh_map modules; // by offset
    LH_VECTOR(struct known_stack) known;
    int (*order)(const void *, const void *); // what `known` is sorted by, if anything
};

void ledger_stacks_deinit(struct ledger_stacks *stacks);

/// Replaces each row's `stack`, an offset, by that stack's id. The offsets must be in order.
LH_MUST_USE struct lh_error *ledger_stacks_identify(struct ledger_stacks *stacks,
                                                    struct lh_row *rows, size_t row_count);

LH_MUST_USE struct lh_error *ledger_stacks_read(struct ledger_stacks *stacks,
                                                struct lh_arena *arena, uint64_t id,
                                                struct lh_raw_stack *stack);
