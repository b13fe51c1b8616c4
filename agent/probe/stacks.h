// The stacks of samples, each stored once. stack_pool.h says for how long. Needs the lock.
#pragma once

#include "agent/probe/modules.h"
#include "agent/probe/unwind.h"
#include "proto/size_class.h"

/// In place of a module's number: a frame of the probe, or of an operator new.
#define STACK_HIDDEN_FRAME UINT16_MAX

enum stack_lifetime {
    STACK_WHILE_HELD,
    STACK_FOR_GOOD, // as one with a shortcut must be, since those are followed without the lock
};

struct stack {
    struct stack *next_in_bucket;
    struct stack *next_on_shelf; // NULL if it is on none
    uint64_t hash;
    struct mirrored mirrored;
    struct shortcut *shortcut;
    /// By size class, the rows that new blocks go to.
    struct row *open_rows[LH_SIZE_CLASS_COUNT - LH_SIZE_TINY];
    uint32_t holders; // never falls once it is permanent
    uint32_t check;   // for its rows in the ledger
    uint8_t depth, capacity;
    bool truncated, is_generated, is_permanent;
    bool is_stale;   // its place in the ledger still has the stack that had this record before
    uintptr_t pcs[]; // followed by the module numbers
};

static inline uint16_t *stack_module_numbers(struct stack *stack)
{
    return (uint16_t *)(stack->pcs + stack->depth);
}

/// Leaves frames in this code out of the ledger. For start-up.
void stacks_hide(struct address_range code);

/// The caller holds the result, which is NULL if there is no room. When there is little, a new
/// stack is first cut short in `walk`. An idle stack whose record it takes is given to `evict`
/// beforehand; that never happens for STACK_FOR_GOOD.
struct stack *stacks_intern(struct walk *walk, enum stack_lifetime lifetime,
                            void (*evict)(struct stack *));
