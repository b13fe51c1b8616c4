// Each row is a block of its own, so a delta writes only to the rows that it changes, and adding or
// removing rows moves only pointers.
#include <inttypes.h>
#include <stdlib.h>

#include "base/vector.h"
#include "proto/delta.h"
#include "proto/delta_reader.h"

struct held_row {
    struct lh_row row;
    uint8_t capacity;
    struct lh_cohort cohorts[];
};

struct lh_replay {
    bool has_current;
    struct lh_snapshot heading;
    struct lh_tally tally;
    LH_VECTOR(struct held_row *) rows; // in order; NULL for a removed one while a delta is applied
};

struct lh_replay *lh_replay_create(void)
{
    return calloc(1, sizeof(struct lh_replay));
}

static void forget(struct lh_replay *replay)
{
    for (size_t i = 0; i < replay->rows.count; i++)
        free(replay->rows.items[i]);
    replay->rows.count = 0;
    replay->tally = (struct lh_tally){0};
    replay->has_current = false;
}

void lh_replay_destroy(struct lh_replay *replay)
{
    if (!replay)
        return;
    forget(replay);
    free(replay->rows.items);
    free(replay);
}

/// Makes `*held`, which may be NULL, large enough for the reader's next change.
static bool make_room(const struct lh_delta_reader *reader, struct held_row **held)
{
    uint8_t capacity = lh_delta_next_cohort_count(reader);
    if (*held && (*held)->capacity >= capacity)
        return true;
    struct held_row *grown = realloc(*held, sizeof *grown + capacity * sizeof *grown->cohorts);
    if (!grown)
        return false;
    grown->capacity = capacity;
    grown->row.cohorts = grown->cohorts;
    *held = grown;
    return true;
}

static struct lh_error *change_row(struct lh_replay *replay, struct lh_delta_reader *reader,
                                   struct held_row *held)
{
    LH_TRY(lh_delta_change_row(reader, &held->row, held->cohorts));
    lh_tally_row(&replay->tally, &held->row, 1);
    return NULL;
}

static struct lh_error *touch_rows(struct lh_replay *replay, struct lh_delta_reader *reader)
{
    const Lh__Delta *delta = reader->delta;
    for (size_t i = 0, index = 0; i < delta->n_touched; i++, index++) {
        index += delta->touched[i] / 2;
        struct held_row **held = &replay->rows.items[index];
        lh_tally_row(&replay->tally, &(*held)->row, -1);
        if (delta->touched[i] % 2) {
            free(*held);
            *held = NULL;
        } else {
            LH_TRY_ALLOC(make_room(reader, held));
            LH_TRY(change_row(replay, reader, *held));
        }
    }
    return NULL;
}

static void close_gaps(struct lh_replay *replay)
{
    size_t kept = 0;
    for (size_t i = 0; i < replay->rows.count; i++)
        if (replay->rows.items[i])
            replay->rows.items[kept++] = replay->rows.items[i];
    replay->rows.count = kept;
}

/// How many of the first `count` rows come before `row`.
static size_t position_of(struct held_row *const *rows, size_t count, const struct lh_row *row)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (lh_row_compare(&rows[middle]->row, row) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

struct addition {
    struct held_row *held;
    size_t position; // among the rows that were there before
};

/// Moves the rows after the first `old_count` to their places, starting with the last.
static void interleave(struct held_row **rows, size_t old_count, const struct addition *additions,
                       size_t added_count)
{
    while (added_count--) {
        size_t position = additions[added_count].position;
        memmove(rows + position + added_count + 1, rows + position,
                (old_count - position) * sizeof *rows);
        rows[position + added_count] = additions[added_count].held;
        old_count = position;
    }
}

static struct lh_error *add_rows(struct lh_replay *replay, struct lh_delta_reader *reader)
{
    size_t old_count = replay->rows.count, added_count = reader->delta->n_added_stacks;
    struct addition *additions = LH_NEW(&reader->arena, struct addition, added_count);
    LH_TRY_ALLOC(additions && LH_RESERVE(NULL, &replay->rows, added_count));
    struct held_row **rows = replay->rows.items;
    for (size_t i = 0; i < added_count; i++) {
        struct lh_row key = lh_delta_added_row(reader->delta, i);
        size_t position = position_of(rows, old_count, &key);
        if (position < old_count && lh_row_compare(&rows[position]->row, &key) == 0)
            return lh_error_new(LH_MALFORMED, "a delta adds a row that its base has");
        struct held_row *held = NULL;
        LH_TRY_ALLOC(make_room(reader, &held));
        held->row = key;
        rows[replay->rows.count++] = held;
        additions[i] = (struct addition){held, position};
        LH_TRY(change_row(replay, reader, held));
    }
    interleave(rows, old_count, additions, added_count);
    return NULL;
}

static struct lh_error *prepare_base(struct lh_replay *replay, const struct lh_delta_reader *reader)
{
    const Lh__Delta *delta = reader->delta;
    int64_t base_age_ms = delta->age_ms - delta->since_base_ms;
    if (!replay->has_current || replay->heading.age_ms != base_age_ms ||
        replay->rows.count != delta->base_row_count)
        return lh_error_new(LH_NOT_FOUND,
                            "a delta's base, the snapshot at age %" PRId64 " ms, is unknown",
                            base_age_ms);
    LH_TRY(lh_snapshot_check_follows(&replay->heading, &reader->heading));
    int64_t factor = lh_fold_factor(replay->heading.cohort_seconds, delta->cohort_seconds);
    for (size_t i = 0; factor > 1 && i < replay->rows.count; i++) {
        struct held_row *held = replay->rows.items[i];
        held->row.cohort_count = lh_cohorts_fold(held->cohorts, held->row.cohort_count, factor);
    }
    return NULL;
}

static struct lh_error *apply(struct lh_replay *replay, struct lh_bytes body)
{
    LH_AUTO(lh_delta_reader_deinit) struct lh_delta_reader reader = {0};
    LH_TRY(lh_delta_reader_init(&reader, body));
    if (reader.delta->has_since_base_ms) {
        LH_TRY(prepare_base(replay, &reader));
        LH_TRY(touch_rows(replay, &reader));
        if (reader.changed_count < reader.delta->n_touched)
            close_gaps(replay);
    } else {
        forget(replay);
    }
    LH_TRY(add_rows(replay, &reader));
    replay->heading = reader.heading;
    replay->has_current = true;
    return lh_delta_check_totals(reader.delta, &replay->tally, true);
}

struct lh_error *lh_replay_apply(struct lh_replay *replay, struct lh_bytes body)
{
    struct lh_error *err = apply(replay, body);
    if (err)
        forget(replay);
    return err;
}

struct lh_error *lh_replay_current(struct lh_replay *replay, struct lh_arena *arena,
                                   struct lh_snapshot *snapshot)
{
    if (!replay->has_current)
        return lh_error_new(LH_NOT_FOUND, "there is no snapshot until the next keyframe");
    struct lh_row *rows = LH_NEW(arena, struct lh_row, replay->rows.count);
    LH_TRY_ALLOC(rows);
    for (size_t i = 0; i < replay->rows.count; i++)
        rows[i] = replay->rows.items[i]->row;
    LH_TRY(lh_rows_copy_cohorts(arena, rows, replay->rows.count));
    *snapshot = replay->heading;
    snapshot->rows = rows;
    return NULL;
}
