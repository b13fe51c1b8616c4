// Every distinct stack that has been sampled, stored once and kept for good. Needs the lock.
#pragma once

#include "agent/probe/modules.h"
#include "agent/probe/unwind.h"
#include "proto/size_class.h"

/// In place of a module's number: a frame of the probe, or of an operator new.
#define STACK_HIDDEN_FRAME UINT16_MAX

struct stack {
    struct stack *next_in_bucket;
    uint64_t hash;
    struct mirrored mirrored;
    struct shortcut *shortcut;
    /// By size class, the rows that new blocks go to.
    struct row *open_rows[LH_SIZE_CLASS_COUNT - LH_SIZE_TINY];
    uint16_t depth;
    bool truncated;
    uintptr_t pcs[]; // followed by the module numbers
};

static inline uint16_t *stack_module_numbers(struct stack *stack)
{
    return (uint16_t *)(stack->pcs + stack->depth);
}

/// Leaves frames in this code out of the ledger. For start-up.
void stacks_hide(struct address_range code);

/// NULL if there is no room. When there is little, it first cuts a new stack short in `walk`.
struct stack *stacks_intern(struct walk *walk);
