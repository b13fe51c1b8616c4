#include "proto/snapshot.h"

#include "base/key_sort.h"
#include "proto/rows.h"

int lh_row_compare(const struct lh_row *a, const struct lh_row *b)
{
    if (a->stack != b->stack)
        return LH_COMPARE(a->stack, b->stack);
    if (a->kind != b->kind)
        return LH_COMPARE(a->kind, b->kind);
    return LH_COMPARE(a->size_class, b->size_class);
}

static int by_row_key(const void *a, const void *b)
{
    return lh_row_compare(a, b);
}

static uint64_t stack_of(const void *row)
{
    return ((const struct lh_row *)row)->stack;
}

static void add_cohort(struct lh_cohort *sum, struct lh_cohort part)
{
    sum->bytes += part.bytes;
    sum->samples += part.samples;
}

static struct lh_error *add_row(struct lh_arena *arena, struct lh_row *sum,
                                const struct lh_row *part)
{
    uint8_t cohort_count = LH_MAX(sum->cohort_count, part->cohort_count);
    struct lh_cohort *cohorts = LH_NEW(arena, struct lh_cohort, cohort_count);
    LH_TRY_ALLOC(cohorts);
    for (size_t i = 0; i < sum->cohort_count; i++)
        cohorts[i] = sum->cohorts[i];
    for (size_t i = 0; i < part->cohort_count; i++)
        add_cohort(&cohorts[i], part->cohorts[i]);
    sum->cohorts = cohorts;
    sum->cohort_count = cohort_count;
    sum->live_bytes += part->live_bytes;
    sum->live_count += part->live_count;
    sum->samples += part->samples;
    sum->freed_samples += part->freed_samples;
    add_cohort(&sum->inherited, part->inherited);
    if (LH_MAX(LH_MAX(sum->live_bytes, sum->live_count), LH_MAX(sum->samples, sum->freed_samples)) >
        LH_MAX_QUANTITY)
        return lh_error_new(LH_LIMIT, "one stack holds more than 1 PiB");
    return NULL;
}

void lh_row_trim_cohorts(struct lh_row *row)
{
    while (row->cohort_count && !row->cohorts[row->cohort_count - 1].bytes &&
           !row->cohorts[row->cohort_count - 1].samples)
        row->cohort_count--;
}

struct lh_error *lh_rows_normalize(struct lh_arena *arena, struct lh_row *rows, size_t *count)
{
    lh_sort_by_key(rows, *count, sizeof *rows, stack_of, by_row_key);
    size_t kept = 0;
    for (size_t next = 0; next < *count;) {
        struct lh_row sum = rows[next++];
        while (next < *count && lh_row_compare(&sum, &rows[next]) == 0)
            LH_TRY(add_row(arena, &sum, &rows[next++]));
        lh_row_trim_cohorts(&sum);
        if (sum.live_bytes || sum.live_count || sum.samples)
            rows[kept++] = sum;
    }
    *count = kept;
    return NULL;
}

int64_t lh_snapshot_live_bytes(const struct lh_snapshot *snapshot, Lh__Kind kind)
{
    int64_t live_bytes = 0;
    LH_EACH_ROW (at, snapshot)
        if (at.row.kind == kind)
            live_bytes += at.row.live_bytes;
    return live_bytes;
}

struct lh_error *lh_rows_copy_cohorts(struct lh_arena *arena, struct lh_row *rows, size_t count)
{
    size_t cohort_count = 0;
    for (size_t i = 0; i < count; i++)
        cohort_count += rows[i].cohort_count;
    struct lh_cohort *cohorts = LH_NEW(arena, struct lh_cohort, cohort_count);
    LH_TRY_ALLOC(cohorts);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < rows[i].cohort_count; j++)
            cohorts[j] = rows[i].cohorts[j];
        rows[i].cohorts = cohorts;
        cohorts += rows[i].cohort_count;
    }
    return NULL;
}

struct lh_error *lh_snapshot_copy(struct lh_arena *arena, const struct lh_snapshot *snapshot,
                                  struct lh_snapshot *copy)
{
    struct lh_row *rows = LH_NEW(arena, struct lh_row, snapshot->row_count);
    LH_TRY_ALLOC(rows);
    LH_EACH_ROW (at, snapshot) {
        struct lh_cohort cohorts[LH_MAX_COHORTS];
        struct lh_row *row = &rows[at.next - 1];
        *row = lh_cursor_whole_row(&at, cohorts);
        LH_TRY(lh_rows_copy_cohorts(arena, row, 1));
    }
    *copy = *snapshot;
    copy->rows = rows;
    copy->packed_rows = NULL;
    copy->packed_cells = NULL;
    return NULL;
}
