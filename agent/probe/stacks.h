// The stacks of samples, each stored once. stack_pool.h says for how long. Needs the lock.
#pragma once

#include "agent/probe/unwind.h"

enum stack_lifetime {
    STACK_WHILE_HELD,
    STACK_FOR_GOOD, // as one with a shortcut must be, since those are followed without the lock
};

/// Where a record is in the ledger. It is there only if `serial` is the current ledger's.
struct mirrored {
    uint32_t serial, offset;
};

/// Nearly every sample may have one of these and a row to itself, so each byte counts.
struct stack {
    struct stack *next_in_bucket;
    struct stack *next_on_shelf; // NULL if it is on none
    /// Stands for the frames. Like the id that the agent gives a stack, it has 64 bits.
    uint64_t hash;
    struct mirrored mirrored;
    struct shortcut *shortcut;
    struct row *open_rows; // one for each size class that it has had: where new blocks go
    uint32_t holders;      // never falls once it is permanent
    uint32_t check;        // for its rows in the ledger
    uint8_t shelf;
    bool is_generated, is_permanent;
    bool is_stale;     // its place in the ledger still has the stack that had this record before
    uint16_t record[]; // a struct ledger_stack
};

/// The caller holds the result, which is NULL if there is no room. When there is little, a new
/// stack is first cut short in `walk`. An idle stack whose record it takes is given to `evict`
/// beforehand; that never happens for STACK_FOR_GOOD.
struct stack *stacks_intern(struct walk *walk, enum stack_lifetime lifetime,
                            void (*evict)(struct stack *));
