// Checks an agent's message whole, before any of it is stored. Storing it can then fail only for
// the store's own reasons, so one bad report cannot spoil the others of its commit.
#pragma once

#include "proto/stack.h"

enum { REPORT_MAX_LABELS = 32 };

/// Cleans its texts in place.
LH_MUST_USE struct lh_error *hello_check(Lh__Hello *hello);

struct checked_report {
    const char *node;
    const Lh__Report *report;
    struct lh_raw_stack *stacks;
};

/// Cleans its texts in place.
LH_MUST_USE struct lh_error *report_check(struct lh_arena *arena, const char *node,
                                          Lh__Report *report, struct checked_report *checked);
