// The slow paths: records births and frees, and meanwhile looks after the clock, the agent's
// orders and the ledger. Any thread. None of it can fail: what cannot be recorded is counted.
#pragma once

#include "agent/probe/rows.h"

/// What a failed realloc needs to bring a block back.
struct freed_block {
    struct row_key key; // its stack is NULL if the block was no sample
    uint64_t bytes;
    bool holds_stack;
};

/// Call once, before anything below. If it is false the probe must stay idle.
bool tracker_start(void);

/// The mean gap for the next countdown: 1 is exact, 0 is off.
uint32_t tracker_sample_bytes(void);

/// Does only the looking after, which includes publishing a ledger if there is none.
void tracker_tend(void);

/// Call after the allocator has returned the block; `sample_bytes` is the mean that chose it.
void tracker_note_birth(const void *block, size_t bytes, uint32_t sample_bytes,
                        const struct frame *caller);

/// Call before the allocator gets the block, as another thread may be given its address at once.
/// `freed` may be NULL; any other starts zeroed, and goes to tracker_settle_free afterwards.
void tracker_note_free(const void *block, struct freed_block *freed);
void tracker_undo_free(const void *block, const struct freed_block *freed);

/// Lets go of a stack that was held without the lock.
void tracker_release_stack(struct stack *stack);

/// Brings the block back if the call that was to free it has failed.
static inline void tracker_settle_free(const void *block, const struct freed_block *freed,
                                       bool has_failed)
{
    if (has_failed && freed->key.stack)
        tracker_undo_free(block, freed);
    else if (freed->holds_stack)
        tracker_release_stack(freed->key.stack);
}

/// For a heap that is freed whole.
void tracker_note_free_of_all(struct address_range blocks);

/// The calling thread's stack, for a mapping or a thread; NULL if sampling is off or it is lost.
/// It begins inside the hook, and so is never the stack of another kind. The caller holds it.
struct stack *tracker_current_stack(void);

/// Takes the lock and catches up with what was postponed. If it is true, call lock_release.
bool tracker_enter(void);

/// These two need the lock, and record a birth that was not chosen by chance. The first gives NULL
/// if there is no room.
struct row *tracker_add_row(struct stack *stack, enum ledger_kind kind, uint64_t bytes);
void tracker_add_block(uintptr_t address, struct stack *stack, enum ledger_kind kind,
                       uint64_t bytes);

void tracker_note_fork_in_child(void);
void tracker_note_exit(void);
