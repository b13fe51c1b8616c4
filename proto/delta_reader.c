#include "proto/delta_reader.h"

#include "proto/delta.h"
#include "proto/pb.h"
#include "proto/size_class.h"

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
    uint64_t passed = 0;
    for (size_t i = 0; i < delta->n_touched; i++) {
        passed += delta->touched[i] / 2 + 1;
        *changed_count += delta->touched[i] % 2 == 0;
    }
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

static struct lh_error *check_cells(const Lh__Delta *delta)
{
    const uint32_t *cell = delta->cells;
    for (size_t change = 0; change < delta->n_cell_counts; change++) {
        for (uint32_t i = 0; i < delta->cell_counts[change]; i++, cell++) {
            if (*cell >= LH_CELL_COUNT)
                return malformed("has too many cohorts");
            if (i && cell[-1] >= *cell)
                return malformed("has cohorts out of order");
        }
    }
    return NULL;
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
    LH_TRY(lh_pb_unpack(&reader->arena, &lh__delta__descriptor, body, &reader->delta));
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

struct lh_row lh_delta_plain_row(const struct lh_delta_row *row, const struct lh_cohort *cells,
                                 struct lh_cohort cohorts[LH_MAX_COHORTS])
{
    struct lh_row plain = {.stack = row->stack,
                           .kind = row->kind,
                           .size_class = row->size_class,
                           .live_bytes = row->live_bytes,
                           .live_count = row->live_count,
                           .samples = row->samples,
                           .freed_samples = row->freed_samples,
                           .cohorts = cohorts};
    if (row->cell_set & 1U << LH_CELL_INHERITED)
        plain.inherited = *cells++;
    for (uint64_t set = row->cell_set >> LH_CELL_FIRST_COHORT; set; set >>= 1)
        cohorts[plain.cohort_count++] = set & 1 ? *cells++ : (struct lh_cohort){0};
    return plain;
}

/// Gives the cell as it then is.
static struct lh_cohort add_to_cell(struct lh_delta_row *row, struct lh_cohort *cells,
                                    uint32_t number, struct lh_cohort change)
{
    // Most changes are to the newest cohorts, so the search is from the end.
    size_t place = row->cell_count;
    for (uint64_t later = row->cell_set >> number; later; later &= later - 1)
        place--;
    uint64_t bit = UINT64_C(1) << number;
    struct lh_cohort cell = change;
    if (row->cell_set & bit) {
        cell.bytes = lh_wrapping_add(cell.bytes, cells[place].bytes);
        cell.samples = lh_wrapping_add(cell.samples, cells[place].samples);
    } else {
        if (place < row->cell_count)
            memmove(cells + place + 1, cells + place, (row->cell_count - place) * sizeof *cells);
        row->cell_count++;
        row->cell_set |= bit;
    }
    cells[place] = cell;
    if (!cell.bytes && !cell.samples) {
        row->cell_set &= ~bit;
        memmove(cells + place, cells + place + 1, (--row->cell_count - place) * sizeof *cells);
    }
    return cell;
}

struct lh_error *lh_delta_change_row(struct lh_delta_reader *reader, struct lh_delta_row *row,
                                     struct lh_cohort *cells, struct lh_tally *tally)
{
    const Lh__Delta *delta = reader->delta;
    size_t change = reader->next_change++, at = reader->next_cell;
    size_t end = reader->next_cell += delta->cell_counts[change];
    struct lh_delta_row now = *row;
    struct lh_cohort in_cells = {0};
    int64_t figures = 0; // all that changed, ORed, to see at once that none is out of range
    for (; at < end; at++) {
        int64_t samples = delta->sample_changes[at];
        uint64_t expected =
            lh_delta_expected(now.live_bytes, now.samples, delta->sample_bytes, samples);
        int64_t bytes = lh_wrapping_add((int64_t)expected, delta->byte_surprises[at]);
        now.live_bytes = lh_wrapping_add(now.live_bytes, bytes);
        now.samples = lh_wrapping_add(now.samples, samples);
        if (delta->cells[at] == LH_CELL_REST)
            continue;
        struct lh_cohort cell =
            add_to_cell(&now, cells, delta->cells[at], (struct lh_cohort){bytes, samples});
        figures |= cell.bytes | cell.samples;
        in_cells.bytes = lh_wrapping_add(in_cells.bytes, bytes);
        in_cells.samples = lh_wrapping_add(in_cells.samples, samples);
    }
    uint64_t expected = lh_delta_expected(row->live_count, row->samples, 1,
                                          lh_wrapping_add(now.samples, -row->samples));
    int64_t count_change = lh_wrapping_add((int64_t)expected, delta->count_surprises[change]);
    now.live_count = lh_wrapping_add(row->live_count, count_change);
    now.freed_samples = lh_wrapping_add(row->freed_samples, delta->freed_changes[change]);
    int64_t held = now.live_bytes | now.live_count | now.samples;
    if (!held || (uint64_t)(figures | held | now.freed_samples) >= LH_MAX_QUANTITY ||
        now.size_class >= LH_SIZE_CLASS_COUNT || !delta->cohort_seconds) {
        struct lh_cohort cohorts[LH_MAX_COHORTS];
        struct lh_row plain = lh_delta_plain_row(&now, cells, cohorts);
        LH_TRY(lh_row_check(&plain, delta->cohort_seconds));
    }
    tally->live_bytes[now.kind] += now.live_bytes - row->live_bytes;
    tally->live_count += now.live_count - row->live_count;
    tally->samples += now.samples - row->samples;
    tally->freed_samples += now.freed_samples - row->freed_samples;
    tally->cell_bytes += in_cells.bytes;
    tally->cell_samples += in_cells.samples;
    *row = now;
    return NULL;
}

void lh_delta_remove_row(const struct lh_delta_row *row, const struct lh_cohort *cells,
                         struct lh_tally *tally)
{
    struct lh_cohort cohorts[LH_MAX_COHORTS];
    struct lh_row plain = lh_delta_plain_row(row, cells, cohorts);
    lh_tally_row(tally, &plain, -1);
}

struct lh_error *lh_delta_check_totals(const Lh__Delta *delta, const struct lh_tally *tally,
                                       bool has_all_rows)
{
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++) {
        __int128 elsewhere = stated_live_bytes(delta, kind) - tally->live_bytes[kind];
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
        struct lh_delta_row row = lh_delta_added_row(delta, i);
        LH_TRY(lh_delta_change_row(reader, &row, cells, &tally));
    }
    return lh_delta_check_totals(delta, &tally, reader->heading.row_count == delta->n_added_stacks);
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
