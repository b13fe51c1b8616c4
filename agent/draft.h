// The report that is being put together. It goes to the outbox when it is sealed, which it does by
// itself before it grows large.
#pragma once

#include "agent/spool/outbox.h"
#include "proto/stack.h"

// On its way out a report is in memory three or four times over, which sets the agent's peak.
enum { DRAFT_FULL_BYTES = 64 * LH_KIB };

/// It must not move.
struct draft {
    struct outbox *outbox;
    struct lh_arena arena;
    Lh__Report report;                   // its sequence is that of the next report to be sealed
    struct lh_stack_table_writer stacks; // has only their modules
    struct lh_buffer packed_stacks;
    size_t bytes; // at most this many when packed; 0 if it is empty
};

/// One process's part of a report, which is never split. Each of the three may be absent.
struct draft_part {
    uint64_t key;
    struct lh_bytes description; // a packed ProcessReport
    struct lh_bytes body;
    const Lh__CounterReport *counters;
};

void draft_init(struct draft *draft, struct outbox *outbox);
void draft_deinit(struct draft *draft);

/// These copy what they are given. It is then in report `draft->report.sequence`.
LH_MUST_USE struct lh_error *draft_add_stack(struct draft *draft, const struct lh_raw_stack *stack);
LH_MUST_USE struct lh_error *draft_add_part(struct draft *draft, const struct draft_part *part);

LH_MUST_USE struct lh_error *draft_add_left_out(struct draft *draft, const Lh__LeftOut *count);

/// Also seals the report.
LH_MUST_USE struct lh_error *draft_add_inventory(struct draft *draft, int64_t now_unix_ms,
                                                 const uint64_t *keys, size_t count);

/// Seals the draft, and then the holding and the firings of `news` as a report of their own.
void draft_add_trigger_news(struct draft *draft, const Lh__Report *news);

/// Does nothing if it is empty.
void draft_seal(struct draft *draft);
