// Checks an agent's message whole, before any of it is stored. Storing it can then fail only for
// the store's own reasons, so one bad report cannot spoil the others of its commit.
#pragma once

#include "proto/stack.h"
#include "server/store/counters/directory.h"
#include "server/store/counters/gauges.h"

enum { REPORT_MAX_LABELS = 32 };

/// Cleans its texts in place.
LH_MUST_USE struct lh_error *hello_check(Lh__Hello *hello);

struct checked_report {
    const char *node;
    const Lh__Report *report;
    struct lh_raw_stack *stacks;
    struct sample_outline *outlines; // of its counters
    /// May be NULL. The ids of stacks that were lately found or stored, for many reports to share.
    /// Empty it if a transaction fails, and long before retention could have deleted them.
    struct lh_map *known_stacks;
    int64_t retention_unix_ms; // retention's clock, which dates the use of stacks; 0 if it has none
    struct directories *directories; // only on a busy server, whose bundles may stay unposted
};

/// Cleans its texts in place.
LH_MUST_USE struct lh_error *report_check(struct lh_arena *arena, const char *node,
                                          Lh__Report *report, struct checked_report *checked);
