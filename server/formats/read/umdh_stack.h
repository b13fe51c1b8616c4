// The stacks in UMDH's logs, a frame to a line. Addresses become offsets into modules, so that a
// stack is the same in another run.
#pragma once

#include "server/formats/format.h"

struct umdh_module {
    uint64_t base, size;
    const char *name;
};

/// Set `reading` and zero the rest.
struct umdh_stacks {
    struct reading *reading;
    LH_VECTOR(struct umdh_module) modules;
    bool modules_are_sorted;
    LH_VECTOR(struct lh_frame) frames; // of the stack being read
    struct lh_arena texts;             // of those frames
    bool is_aliased;                   // so the frames that come are another stack's
};

void umdh_stacks_deinit(struct umdh_stacks *stacks);

/// `name` must outlast `stacks`.
LH_MUST_USE struct lh_error *umdh_add_module(struct umdh_stacks *stacks, struct umdh_module module);

/// An address, MODULE!FUNCTION with what may follow, or "Alias".
bool umdh_is_frame(struct lh_bytes line);

/// `line` is one of those.
LH_MUST_USE struct lh_error *umdh_add_frame(struct umdh_stacks *stacks, struct lh_bytes line);

/// Adds the stack that has been read to the fleet, and begins another. One with no frames gets a
/// frame named for its BackTrace id, which is all that tells it from the others.
LH_MUST_USE struct lh_error *umdh_finish_stack(struct umdh_stacks *stacks, uint64_t trace_id,
                                               uint64_t *stack_id);
