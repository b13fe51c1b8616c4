// The memory of stacks. A stack that nothing holds is idle: it can still be found and held again,
// but once idle stacks outgrow a budget, a new stack takes the record of an old one. Memory so
// follows the most stacks that were held at once, and not all that were ever seen. Needs the lock.
#pragma once

#include "agent/probe/stacks.h"

/// A record for a stack that is never given up, or one that may be used again; the caller holds
/// it. NULL if there is no memory.
struct stack *stack_pool_make(size_t word_count, enum stack_lifetime lifetime);

bool stack_pool_is_over_budget(void);

/// An idle stack with room for this many words, now held by the caller, who is to empty it. NULL if
/// too few of its size are idle.
struct stack *stack_pool_take_idle(size_t word_count);

/// How many words the record has room for, as its place in the ledger must.
size_t stack_pool_capacity(const struct stack *stack);

void stack_pool_note_idle(struct stack *stack);
void stack_pool_note_held(struct stack *stack);

/// Each row with samples holds its stack, and so must whoever keeps one without the lock.
static inline void stack_hold(struct stack *stack)
{
    if (!stack->is_permanent && !stack->holders++)
        stack_pool_note_held(stack);
}

static inline void stack_release(struct stack *stack)
{
    if (!stack->is_permanent && !--stack->holders)
        stack_pool_note_idle(stack);
}
