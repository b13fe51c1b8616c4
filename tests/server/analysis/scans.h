// Scans of a heap made by hand, with their names. They last until the test program ends.
#pragma once

#include "server/analysis/why/why.h"
#include "tests/support/check.h"

struct made_scan {
    Lh__HeapScan *scan;
    LH_VECTOR(struct lh_stack) stacks;
};

/// Exact and empty.
struct made_scan scan_make(void);

/// `frames` are as for fixture_stack. These four give an index.
uint32_t scan_stack(struct made_scan *made, const char *frames);
/// `vtable` is the symbol that the blocks' first word points into, or NULL.
uint32_t scan_label(struct made_scan *made, uint32_t stack, const char *vtable);
/// A word of the module "shop". `variable` may be NULL, and begins at `start`.
uint32_t scan_global(struct made_scan *made, const char *variable, uint64_t start, uint64_t offset);
uint32_t scan_root(struct made_scan *made, Lh__HeapRoot__Kind kind);

Lh__Holdings__Step *scan_step(uint32_t label, uint64_t count);
Lh__Holdings__Span *scan_span(uint32_t first_root, uint32_t last_root, uint64_t bytes);

/// A stack of its own, with blocks of 100 bytes, which the heap's totals then include.
Lh__Holdings__Group *scan_group(struct made_scan *made, const char *frames, const char *vtable,
                                uint64_t live_bytes, uint64_t lost_bytes);

/// The span holds and retains blocks of the group, which are the one step of its path.
void scan_hold(struct made_scan *made, Lh__Holdings__Group *group, Lh__Holdings__Span *span);

/// All the lost blocks of the two groups are in cycles, one of each.
void scan_pair(struct made_scan *made, Lh__Holdings__Group *one, Lh__Holdings__Group *other);

#define SCAN_ADD(message, field, value) assert_true(LH_PB_ADD(test_arena(), message, field, value))

/// The scan must pass its check.
Lh__WhyReply *scan_answer(const struct made_scan *made, struct why_wish wish);
