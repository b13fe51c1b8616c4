#include "tests/agent/plain_snapshot.h"

#include "base/clock.h"
#include "proto/delta.h"
#include "tests/support/check.h"

static void fill(struct compact_row *row, unsigned cell, struct lh_cohort part,
                 struct lh_cohort *rest)
{
    if (part.bytes || part.samples)
        compact_row_add(row, cell, part);
    *rest = (struct lh_cohort){rest->bytes - part.bytes, rest->samples - part.samples};
}

struct compact_snapshot compact_snapshot_of(const struct lh_snapshot *plain)
{
    struct compact_snapshot compact = {.heading = *plain};
    compact.heading.rows = NULL;
    compact.heading.row_count = 0;
    for (size_t i = 0; i < plain->row_count; i++) {
        const struct lh_row *from = &plain->rows[i];
        struct compact_row row = {.stack = from->stack,
                                  .kind = from->kind,
                                  .size_class = from->size_class,
                                  .live_count = from->live_count,
                                  .freed_samples = from->freed_samples};
        struct lh_cohort rest = {from->live_bytes, from->samples};
        fill(&row, COMPACT_INHERITED, from->inherited, &rest);
        for (unsigned j = 0; j < from->cohort_count; j++)
            fill(&row, COMPACT_FIRST_COHORT + j, from->cohorts[j], &rest);
        fill(&row, COMPACT_REST, rest, &rest);
        assert_true(compact_snapshot_append(&compact, &row));
    }
    return compact;
}

struct lh_error *plain_snapshot_read(struct ledger_reader *reader, struct lh_arena *arena,
                                     int64_t now_boot_ms, int64_t least_age_ms,
                                     struct lh_snapshot *plain)
{
    LH_AUTO(compact_snapshot_deinit) struct compact_snapshot compact = {0};
    LH_TRY(ledger_read_snapshot(reader, lh_now_unix_ms(), now_boot_ms, least_age_ms, &compact));
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct compact_body keyframe;
    assert_ok(compact_snapshot_encode(NULL, &compact, &scratch, &keyframe));
    struct lh_replay *replay = lh_replay_create();
    assert_non_null(replay);
    assert_ok(lh_replay_apply(replay, keyframe.bytes));
    assert_ok(lh_replay_current(replay, arena, plain));
    lh_replay_destroy(replay);
    return NULL;
}
