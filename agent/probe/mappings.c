#include "agent/probe/mappings.h"

#include "agent/probe/lock.h"
#include "agent/probe/mirror.h"
#include "agent/probe/postponed.h"
#include "agent/probe/stack_pool.h"
#include "agent/probe/tracker.h"

/// An open range has no stack while sampling is off, and is then forgotten.
static void replace(struct address_range pages, enum range_state state, struct stack *stack)
{
    ranges_remove(pages, RANGES_OF_ANY_AGE);
    if (state == RANGE_OPEN && !stack)
        return;
    struct row *row = stack ? tracker_add_row(stack, LEDGER_MMAP, pages.bytes) : NULL;
    if ((row || !stack) && ranges_add(pages, state, row))
        return;
    if (row)
        rows_subtract(row, pages.bytes, false);
    mirror_count_lost(state != RANGE_OF_ALLOCATOR);
}

void mappings_note_map(struct address_range pages, enum range_state state)
{
    struct stack *stack = state == RANGE_OPEN ? tracker_current_stack() : NULL;
    if (tracker_enter()) {
        replace(pages, state, stack);
        if (stack)
            stack_release(stack);
        lock_release();
    } else {
        mirror_count_lost(stack || state == RANGE_RESERVED);
        postponed_add_unmap(pages, ranges_ticket());
    }
}

void mappings_note_unmap(struct address_range pages, uint64_t ticket)
{
    if (!ticket)
        return;
    if (tracker_enter()) {
        ranges_remove(pages, ticket);
        lock_release();
    } else {
        postponed_add_unmap(pages, ticket);
    }
}

bool mappings_include(struct address_range pages, enum range_state state)
{
    if (!ranges_ticket() || !tracker_enter())
        return false;
    bool is_found = ranges_find_run(pages, state).bytes;
    lock_release();
    return is_found;
}

void mappings_note_protect(struct address_range pages, enum range_state state)
{
    // Most calls change nothing here, as when a JIT makes code writable, and need no stack.
    enum range_state before = state == RANGE_OPEN ? RANGE_RESERVED : RANGE_OPEN;
    if (!mappings_include(pages, before))
        return;
    struct stack *stack = state == RANGE_OPEN ? tracker_current_stack() : NULL;
    if (!tracker_enter()) {
        mirror_count_lost(1);
        return;
    }
    uintptr_t end = pages.start + pages.bytes;
    for (struct address_range run; pages.bytes && (run = ranges_find_run(pages, before)).bytes;) {
        replace(run, state, stack);
        pages.start = run.start + run.bytes;
        pages.bytes = end - pages.start;
    }
    if (stack)
        stack_release(stack);
    lock_release();
}
