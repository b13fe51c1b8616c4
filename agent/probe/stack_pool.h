// The memory of stacks. A stack that nothing holds is idle: it can still be found and held again,
// but once idle stacks outgrow a budget, a new stack takes the record of an old one. Memory so
// follows the most stacks that were held at once, and not all that were ever seen. Needs the lock.
#pragma once

#include "agent/probe/stacks.h"

/// A record for a stack that is never given up, or one that may be used again; the caller holds
/// it. NULL if there is no memory.
struct stack *stack_pool_make(uint32_t depth, enum stack_lifetime lifetime);

/// An idle stack with room for this depth, now held by the caller, who is to empty it. NULL while
/// the idle stacks are within their budget.
struct stack *stack_pool_take_idle(uint32_t depth);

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
