// What the tests of the readers of profiles ask of a fleet.
#pragma once

#include <inttypes.h>

#include "tests/support/check.h"
#include "tests/support/format_text.h"

static inline const struct lh_snapshot *only_snapshot(const struct lh_fleet *fleet)
{
    assert_int_equal(fleet->processes.count, 1);
    assert_int_equal(fleet->processes.items->snapshots.count, 1);
    return fleet->processes.items->snapshots.items;
}

static inline const struct lh_row *row_of(const struct lh_fleet *fleet, int64_t live_bytes)
{
    const struct lh_snapshot *snapshot = only_snapshot(fleet);
    size_t i = 0;
    while (i + 1 < snapshot->row_count && snapshot->rows[i].live_bytes != live_bytes)
        i++;
    assert_true(i < snapshot->row_count);
    assert_int_equal(snapshot->rows[i].live_bytes, live_bytes);
    return &snapshot->rows[i];
}

static inline const struct lh_stack *stack_of(const struct lh_fleet *fleet, int64_t live_bytes)
{
    return lh_fleet_stack(fleet, row_of(fleet, live_bytes)->stack);
}

/// "function:line" or "module+offset" for each frame, with a * where it is inlined.
static inline const char *frames_of(const struct lh_fleet *fleet, int64_t live_bytes)
{
    const struct lh_stack *stack = stack_of(fleet, live_bytes);
    const char *text = "";
    for (const struct lh_frame *each = stack->frames; each < stack->frames + stack->depth; each++)
        text =
            test_text("%s%s%s%s", text, *text ? " " : "",
                      each->function ? test_text("%s:%u", each->function, each->line)
                                     : test_text("%s+%" PRIx64, each->module ?: "", each->offset),
                      each->inlined ? "*" : "");
    return text;
}

static inline struct lh_error *read_and_drop(struct lh_bytes bytes)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    return read_bytes(bytes, (struct hints){0}, &fleet, NULL);
}
