// The totals of live samples, as struct ledger_row describes them. This is the private original;
// every change is copied to the ledger. Needs the lock.
#pragma once

#include "agent/probe/poisson.h"
#include "agent/probe/stacks.h"

/// When and how a block was sampled.
struct birth {
    uint32_t lineage; // the number of forks before it; blocks of an earlier one are inherited
    uint32_t slice_s;
    uint32_t sample_bytes; // 0 for a kind that is not sampled, but recorded in full
};

struct row_key {
    struct stack *stack;
    struct birth birth;
    uint8_t kind, size_class;
};

struct row {
    struct weight live;
    uint64_t freed_samples;
    uint32_t samples;
    uint32_t ledger_offset; // 0 if it has no place there
    struct row_key key;
    /// Among its stack's open rows, or among the spare ones. A row that has closed names itself.
    struct row *next;
};

/// Adds a block to the row for its key and returns that, or NULL if there is no room. The caller
/// holds the stack, which is only ever of one kind.
struct row *rows_add(struct stack *stack, enum ledger_kind kind, struct birth birth,
                     uint64_t block_bytes);

/// Subtracts what rows_add added. Afterwards the row may be another key's.
void rows_subtract(struct row *row, uint64_t block_bytes, bool was_freed);

/// Takes bytes out of a mapping, which then is one piece or two.
void rows_cut(struct row *row, uint64_t bytes, bool makes_two_pieces);

/// Undoes the subtraction of a freed block, whose stack has been held since. NULL if there is no
/// room.
struct row *rows_put_back(const struct row_key *key, uint64_t block_bytes);

/// Frees the rows of an idle stack for other keys, and remembers their counts of frees.
void rows_evict(struct stack *stack);

/// Copies to a new ledger every row that has something to say.
void rows_mirror_all(void);
