// Turns what is known of addresses into named frames. An address stands for several frames where
// functions were inlined, so each gives a short stack, and a whole stack is those joined.
#pragma once

#include "proto/fleet.h"
#include "proto/stack.h"

/// One frame for each function at the address, or else `unnamed` itself. They borrow their texts.
LH_MUST_USE struct lh_error *lh_frames_of_location(struct lh_arena *arena, struct lh_frame unnamed,
                                                   const Lh__Location *location,
                                                   struct lh_stack *part);

/// Gives the frames of an address in module number `module`, which is 0 for none.
typedef struct lh_error *lh_frames_at_fn(void *context, uint32_t module, uint64_t offset,
                                         const struct lh_stack **part);

/// `raw` has as many modules as offsets, and at most LH_MAX_DEPTH. Generated code needs no look-up,
/// and its texts are copied.
LH_MUST_USE struct lh_error *lh_frames_of_stack(struct lh_arena *arena, const Lh__Stack *raw,
                                                lh_frames_at_fn *frames_at, void *context,
                                                struct lh_stack *named);
