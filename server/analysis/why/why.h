// The answer to `why`: a scan of a heap, in the names that people know.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

struct named_scan {
    const Lh__HeapScan *scan;      // it has passed scan_check
    const struct lh_stack *stacks; // one for each of its table's, or for each type
    const bool *is_of_finding;     // likewise, to keep only a finding's; or NULL
    uint64_t blamed_function;      // the finding's, as a frame_function_key
};

/// Names a managed scan, in which a type is a stack of one frame. `finding` may be NULL.
LH_MUST_USE struct lh_error *why_name_types(struct lh_arena *arena, const Lh__WhyTarget *finding,
                                            struct named_scan *named);

struct why_wish {
    uint32_t limit;   // of stacks; 0 is all
    const char *type; // to keep only its stacks; or NULL
};

/// The reply is in `arena` and borrows nothing. Its node, pause and finding are left unset.
LH_MUST_USE struct lh_error *why_compute(struct lh_arena *arena, const struct named_scan *named,
                                         struct why_wish wish, Lh__WhyReply **reply);
