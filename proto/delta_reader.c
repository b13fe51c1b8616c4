#include "proto/delta_reader.h"

#include "proto/delta.h"
#include "proto/delta_change.h"
#include "proto/pb_columns.h"

static struct lh_error *malformed(const char *fault)
{
    return lh_error_new(LH_MALFORMED, "a delta %s", fault);
}

static int64_t stated_live_bytes(const Lh__Delta *delta, size_t kind)
{
    return kind < delta->n_live_bytes ? delta->live_bytes[kind] : 0;
}

static struct lh_error *check_base(const Lh__Delta *delta)
{
    if (!delta->has_since_base_ms)
        return delta->base_row_count ? malformed("counts the rows of no base") : NULL;
    if (delta->since_base_ms <= 0 || delta->since_base_ms > delta->age_ms)
        return malformed("has a base of an impossible age");
    return delta->base_row_count > LH_MAX_ROWS ? malformed("has too large a base") : NULL;
}

static struct lh_error *check_live_bytes(const Lh__Delta *delta)
{
    if (delta->n_live_bytes > LH_KIND_COUNT)
        return malformed("has totals of unknown kinds");
    struct lh_tally stated = {0};
    for (size_t kind = 0; kind < delta->n_live_bytes; kind++) {
        if (delta->live_bytes[kind] < 0)
            return malformed("has a total below zero");
        stated.live_bytes[kind] = delta->live_bytes[kind];
    }
    return lh_tally_check(&stated);
}

static struct lh_error *count_changed(const Lh__Delta *delta, size_t *changed_count)
{
    uint64_t passed = delta->n_touched, removed_count = 0;
    for (size_t i = 0; i < delta->n_touched; i++) {
        passed += delta->touched[i] / 2;
        removed_count += delta->touched[i] % 2;
    }
    *changed_count = delta->n_touched - removed_count;
    return passed > delta->base_row_count ? malformed("touches a row beyond its base") : NULL;
}

static struct lh_error *check_lengths(const Lh__Delta *delta, size_t changed_count)
{
    size_t change_count = changed_count + delta->n_added_stacks;
    uint64_t cell_count = 0;
    for (size_t i = 0; i < delta->n_cell_counts; i++)
        cell_count += delta->cell_counts[i];
    if (delta->n_added_classes != delta->n_added_stacks || delta->n_cell_counts != change_count ||
        delta->n_count_surprises != change_count || delta->n_freed_changes != change_count ||
        delta->n_cells != cell_count || delta->n_sample_changes != cell_count ||
        delta->n_byte_surprises != cell_count)
        return malformed("has columns whose lengths do not fit");
    return NULL;
}

/// A cell's number may fail to rise only where a row begins. Counting both such places needs no
/// loop over each row's few cells, whose end the processor could not predict.
static struct lh_error *check_cells(const Lh__Delta *delta)
{
    const uint32_t *cells = delta->cells;
    uint32_t beyond = 0, falls = 0;
    for (size_t i = 0; i < delta->n_cells; i++)
        beyond |= cells[i] >= LH_CELL_COUNT;
    if (beyond)
        return malformed("has too many cohorts");
    for (size_t i = 1; i < delta->n_cells; i++)
        falls += cells[i - 1] >= cells[i];
    for (size_t change = 0, first = 0; change < delta->n_cell_counts;
         first += delta->cell_counts[change++])
        if (first && delta->cell_counts[change])
            falls -= cells[first - 1] >= cells[first];
    return falls ? malformed("has cohorts out of order") : NULL;
}

static struct lh_error *check_added_keys(const Lh__Delta *delta)
{
    const uint64_t *stacks = delta->added_stacks;
    const uint32_t *classes = delta->added_classes;
    for (size_t i = 0; i < delta->n_added_stacks; i++) {
        if (classes[i] >= LH_CLASSES_PER_KIND * LH_KIND_COUNT)
            return malformed("adds a row of an unknown kind");
        if (i &&
            (stacks[i - 1] == stacks[i] ? classes[i - 1] >= classes[i] : stacks[i - 1] > stacks[i]))
            return malformed("adds rows out of order");
    }
    return NULL;
}

struct lh_error *lh_delta_reader_init(struct lh_delta_reader *reader, struct lh_bytes body)
{
    reader->arena = lh_pb_arena_for(body.len);
    LH_TRY(lh_pb_unpack_columns(&reader->arena, &lh__delta__descriptor, body, &reader->delta));
    const Lh__Delta *delta = reader->delta;
    LH_TRY(count_changed(delta, &reader->changed_count));
    size_t removed_count = delta->n_touched - reader->changed_count;
    reader->heading = (struct lh_snapshot){
        .time_unix_ms = delta->time_unix_ms,
        .age_ms = delta->age_ms,
        .sample_bytes = delta->sample_bytes,
        .cohort_seconds = delta->cohort_seconds,
        .lost_samples = delta->lost_samples,
        .resumed_age_ms = delta->resumed_age_ms,
        .paused = delta->paused,
        .attached = delta->attached,
        .final = delta->final,
        .row_count = delta->base_row_count - removed_count + delta->n_added_stacks,
    };
    LH_TRY(lh_snapshot_check_heading(&reader->heading));
    LH_TRY(check_base(delta));
    LH_TRY(check_live_bytes(delta));
    LH_TRY(check_lengths(delta, reader->changed_count));
    LH_TRY(check_cells(delta));
    return check_added_keys(delta);
}

void lh_delta_reader_deinit(struct lh_delta_reader *reader)
{
    lh_arena_deinit(&reader->arena);
}

struct lh_error *lh_delta_check_row(const Lh__Delta *delta, const struct lh_delta_row *row,
                                    const struct lh_cohort *cells)
{
    struct lh_cohort cohorts[LH_MAX_COHORTS];
    struct lh_row plain = lh_delta_plain_row(row, cells, cohorts);
    return lh_row_check(&plain, delta->cohort_seconds);
}

void lh_delta_settle(struct lh_delta_reader *reader, struct lh_tally *tally)
{
    const struct lh_delta_sums *sums = &reader->untallied;
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++) {
        tally->live_bytes[kind] += sums->live_bytes[kind];
        tally->cell_bytes += sums->live_bytes[kind];
    }
    tally->live_count += sums->live_count;
    tally->samples += sums->samples;
    tally->cell_samples += sums->samples;
    tally->freed_samples += sums->freed_samples;
    reader->untallied = (struct lh_delta_sums){0};
}

struct lh_error *lh_delta_check_totals(struct lh_delta_reader *reader, struct lh_tally *tally,
                                       bool has_all_rows)
{
    lh_delta_settle(reader, tally);
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++) {
        __int128 elsewhere = stated_live_bytes(reader->delta, kind) - tally->live_bytes[kind];
        if (has_all_rows ? elsewhere != 0 : elsewhere < 0)
            return malformed("has totals that disagree with its rows");
    }
    return lh_tally_check(tally);
}

static struct lh_error *check_added_rows(struct lh_delta_reader *reader)
{
    const Lh__Delta *delta = reader->delta;
    while (reader->next_change < reader->changed_count)
        reader->next_cell += delta->cell_counts[reader->next_change++];
    struct lh_tally tally = {0};
    struct lh_cohort cells[LH_CELL_COUNT] = {0};
    for (size_t i = 0; i < delta->n_added_stacks; i++) {
        struct lh_delta_row row;
        lh_delta_begin_row(delta, i, &row);
        LH_TRY(lh_delta_change_row(reader, &row, cells, &tally));
    }
    return lh_delta_check_totals(reader, &tally,
                                 reader->heading.row_count == delta->n_added_stacks);
}

struct lh_error *lh_delta_inspect(struct lh_arena *arena, struct lh_bytes body,
                                  struct lh_delta_summary *summary)
{
    LH_AUTO(lh_delta_reader_deinit) struct lh_delta_reader reader = {0};
    LH_TRY(lh_delta_reader_init(&reader, body));
    LH_TRY(check_added_rows(&reader));
    const Lh__Delta *delta = reader.delta;
    *summary = (struct lh_delta_summary){
        .is_keyframe = !delta->has_since_base_ms,
        .base_age_ms = delta->has_since_base_ms ? delta->age_ms - delta->since_base_ms : 0,
        .base_row_count = delta->base_row_count,
        .time_unix_ms = delta->time_unix_ms,
        .age_ms = delta->age_ms,
        .row_count = reader.heading.row_count,
        .lost_samples = delta->lost_samples,
        .resumed_age_ms = delta->resumed_age_ms,
        .paused = delta->paused,
        .final = delta->final,
        .added_stacks =
            lh_arena_copy(arena, delta->added_stacks, delta->n_added_stacks * sizeof(uint64_t)),
        .added_count = delta->n_added_stacks,
    };
    LH_TRY_ALLOC(summary->added_stacks);
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++)
        summary->live_bytes[kind] = stated_live_bytes(delta, kind);
    return NULL;
}
