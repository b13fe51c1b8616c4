// Stacks that came from files. They share the table of agents' stacks, but keep their frames as
// the file gave them. A frame with a module's id and no name is also an address of that module, so
// it is named as an agent's is.
#pragma once

#include "proto/frames.h"
#include "server/store/store.h"

struct file_stack {
    uint64_t id;
    bool truncated;
    size_t depth;
    Lh__FileFrame **frames;
    struct lh_bytes stored; // set by file_stack_pack
};

/// The slow part of storing it, which needs no transaction.
LH_MUST_USE struct lh_error *file_stack_pack(struct lh_arena *arena, struct file_stack *stack);

/// Stores those that are new. One that no snapshot comes to use is collected like any other.
LH_MUST_USE struct lh_error *store_add_file_stacks(struct transaction *tx,
                                                   const struct file_stack *stacks, size_t count,
                                                   int64_t now_unix_ms);

/// Reads them back. Set all but `texts`, which holds each distinct one once.
struct file_stack_reader {
    struct lh_arena *arena;
    lh_frames_at_fn *frames_at;
    void *context;
    struct lh_map texts;
};

/// `addresses` and `stored` are the two columns of its row.
LH_MUST_USE struct lh_error *file_stack_read(struct file_stack_reader *reader,
                                             const Lh__Stack *addresses, struct lh_bytes stored,
                                             struct lh_stack *named);
