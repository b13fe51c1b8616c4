// A row keeps only the cells that hold something, so a delta costs what it changes and a process's
// state fits a core's cache. Rows and cells lie in two pools that only grow, and are rebuilt when
// they are mostly waste. Adding or removing rows moves only their numbers.
#include <inttypes.h>
#include <stdlib.h>

#include "base/vector.h"
#include "proto/delta.h"
#include "proto/delta_reader.h"
#include "proto/rows.h"

#define REMOVED UINT32_MAX

enum { TOLERATED_WASTE = 1 << 16 };

struct held_row {
    struct lh_delta_row row;
    uint32_t first_cell, capacity;
};

struct pools {
    LH_VECTOR(struct held_row) rows;
    LH_VECTOR(struct lh_cohort) cells;
};

struct lh_replay {
    bool has_current;
    struct lh_snapshot heading;
    struct lh_tally tally;
    struct pools pools;
    size_t tidy_size;          // of the pools, when they last had no waste
    LH_VECTOR(uint32_t) order; // of the rows; REMOVED only while a delta is applied
};

static void pools_deinit(struct pools *pools)
{
    free(pools->rows.items);
    free(pools->cells.items);
}

static size_t pools_size(const struct pools *pools)
{
    return pools->rows.count + pools->cells.count;
}

struct lh_replay *lh_replay_create(void)
{
    return calloc(1, sizeof(struct lh_replay));
}

static void forget(struct lh_replay *replay)
{
    replay->pools.rows.count = replay->pools.cells.count = replay->order.count = 0;
    replay->tally = (struct lh_tally){0};
    replay->has_current = false;
}

void lh_replay_destroy(struct lh_replay *replay)
{
    if (!replay)
        return;
    pools_deinit(&replay->pools);
    free(replay->order.items);
    free(replay);
}

static struct held_row *row_at(const struct lh_replay *replay, size_t position)
{
    return &replay->pools.rows.items[replay->order.items[position]];
}

static struct lh_cohort *cells_of(const struct lh_replay *replay, const struct held_row *held)
{
    return replay->pools.cells.items + held->first_cell;
}

static struct lh_error *change_row(struct lh_replay *replay, struct lh_delta_reader *reader,
                                   struct held_row *held)
{
    uint32_t needed = lh_delta_room_for_change(reader, &held->row);
    if (needed > held->capacity) {
        __auto_type pool = &replay->pools.cells;
        LH_TRY_ALLOC(LH_RESERVE(NULL, pool, needed));
        const struct lh_cohort *cells = cells_of(replay, held);
        for (size_t i = 0; i < held->row.cell_count; i++)
            pool->items[pool->count + i] = cells[i];
        held->first_cell = (uint32_t)pool->count;
        held->capacity = needed;
        pool->count += needed;
    }
    return lh_delta_change_row(reader, &held->row, cells_of(replay, held), &replay->tally);
}

static struct lh_error *touch_rows(struct lh_replay *replay, struct lh_delta_reader *reader)
{
    const Lh__Delta *delta = reader->delta;
    for (size_t i = 0, index = 0; i < delta->n_touched; i++, index++) {
        index += delta->touched[i] / 2;
        struct held_row *held = row_at(replay, index);
        if (delta->touched[i] % 2) {
            lh_delta_remove_row(&held->row, cells_of(replay, held), &replay->tally);
            replay->order.items[index] = REMOVED;
        } else {
            LH_TRY(change_row(replay, reader, held));
        }
    }
    return NULL;
}

static void close_gaps(struct lh_replay *replay)
{
    uint32_t *order = replay->order.items;
    size_t kept = 0;
    for (size_t i = 0, count = replay->order.count; i < count; i++)
        if (order[i] != REMOVED)
            order[kept++] = order[i];
    replay->order.count = kept;
}

static int compare_keys(const struct lh_delta_row *a, const struct lh_delta_row *b)
{
    if (a->stack != b->stack)
        return LH_COMPARE(a->stack, b->stack);
    return a->kind != b->kind ? LH_COMPARE(a->kind, b->kind)
                              : LH_COMPARE(a->size_class, b->size_class);
}

/// How many of the first `count` rows come before `row`.
static size_t position_of(const struct lh_replay *replay, size_t count,
                          const struct lh_delta_row *row)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (compare_keys(&row_at(replay, middle)->row, row) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/// Gives the pool's last `added_count` rows their places in the order, starting with the last.
static struct lh_error *interleave(struct lh_replay *replay, size_t added_count)
{
    LH_TRY_ALLOC(LH_RESERVE(NULL, &replay->order, added_count));
    uint32_t *order = replay->order.items;
    size_t old_count = replay->order.count, number = replay->pools.rows.count;
    replay->order.count += added_count;
    while (added_count--) {
        const struct lh_delta_row *row = &replay->pools.rows.items[--number].row;
        size_t position = position_of(replay, old_count, row);
        if (position < old_count) {
            if (compare_keys(&row_at(replay, position)->row, row) == 0)
                return lh_error_new(LH_MALFORMED, "a delta adds a row that its base has");
            memmove(order + position + added_count + 1, order + position,
                    (old_count - position) * sizeof *order);
        }
        order[position + added_count] = (uint32_t)number;
        old_count = position;
    }
    return NULL;
}

static struct lh_error *add_rows(struct lh_replay *replay, struct lh_delta_reader *reader)
{
    size_t added_count = reader->delta->n_added_stacks;
    LH_TRY_ALLOC(LH_RESERVE(NULL, &replay->pools.rows, added_count) &&
                 LH_RESERVE(NULL, &replay->pools.cells, 1));
    for (size_t i = 0; i < added_count; i++) {
        struct held_row *held = &replay->pools.rows.items[replay->pools.rows.count++];
        *held = (struct held_row){.row = lh_delta_added_row(reader->delta, i)};
        LH_TRY(change_row(replay, reader, held));
    }
    return interleave(replay, added_count);
}

/// Adds up each `factor` cohorts in place.
static void fold(struct lh_delta_row *row, struct lh_cohort *cells, int64_t factor)
{
    uint64_t cohort_set = row->cell_set >> LH_CELL_FIRST_COHORT;
    row->cell_set &= 1U << LH_CELL_INHERITED;
    row->cell_count = row->cell_set != 0;
    for (size_t i = row->cell_count; cohort_set; cohort_set &= cohort_set - 1, i++) {
        uint64_t bit = UINT64_C(1) << (LH_CELL_FIRST_COHORT + __builtin_ctzll(cohort_set) / factor);
        if (row->cell_set & bit) {
            cells[row->cell_count - 1].bytes += cells[i].bytes;
            cells[row->cell_count - 1].samples += cells[i].samples;
        } else {
            cells[row->cell_count++] = cells[i];
            row->cell_set |= bit;
        }
    }
}

static struct lh_error *drop_waste(struct lh_replay *replay)
{
    LH_AUTO(pools_deinit) struct pools tidy = {0};
    for (size_t i = 0; i < replay->order.count; i++) {
        struct held_row held = *row_at(replay, i);
        LH_TRY_ALLOC(LH_RESERVE(NULL, &tidy.cells, held.row.cell_count + 1U));
        memcpy(tidy.cells.items + tidy.cells.count, cells_of(replay, &held),
               held.row.cell_count * sizeof *tidy.cells.items);
        held.first_cell = (uint32_t)tidy.cells.count;
        tidy.cells.count += held.capacity = held.row.cell_count;
        LH_TRY_ALLOC(LH_PUSH(NULL, &tidy.rows, held));
        replay->order.items[i] = (uint32_t)i;
    }
    struct pools wasteful = replay->pools;
    replay->pools = tidy;
    replay->tidy_size = pools_size(&tidy);
    tidy = wasteful;
    return NULL;
}

static struct lh_error *prepare_base(struct lh_replay *replay, const struct lh_delta_reader *reader)
{
    const Lh__Delta *delta = reader->delta;
    int64_t base_age_ms = delta->age_ms - delta->since_base_ms;
    if (!replay->has_current || replay->heading.age_ms != base_age_ms ||
        replay->order.count != delta->base_row_count)
        return lh_error_new(LH_NOT_FOUND,
                            "a delta's base, the snapshot at age %" PRId64 " ms, is unknown",
                            base_age_ms);
    LH_TRY(lh_snapshot_check_follows(&replay->heading, &reader->heading));
    int64_t factor = lh_fold_factor(replay->heading.cohort_seconds, delta->cohort_seconds);
    for (size_t i = 0; factor > 1 && i < replay->order.count; i++)
        fold(&row_at(replay, i)->row, cells_of(replay, row_at(replay, i)), factor);
    bool is_wasteful = pools_size(&replay->pools) > 2 * replay->tidy_size + TOLERATED_WASTE;
    return is_wasteful ? drop_waste(replay) : NULL;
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
        LH_TRY(add_rows(replay, &reader));
    } else {
        forget(replay);
        LH_TRY(add_rows(replay, &reader));
        replay->tidy_size = pools_size(&replay->pools);
    }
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
    struct lh_row *rows = LH_NEW(arena, struct lh_row, replay->order.count);
    LH_TRY_ALLOC(rows);
    for (size_t i = 0; i < replay->order.count; i++) {
        const struct held_row *held = row_at(replay, i);
        struct lh_cohort cohorts[LH_MAX_COHORTS];
        rows[i] = lh_delta_plain_row(&held->row, cells_of(replay, held), cohorts);
        LH_TRY(lh_rows_copy_cohorts(arena, &rows[i], 1));
    }
    *snapshot = replay->heading;
    snapshot->rows = rows;
    return NULL;
}

/// No figure is below zero, so none is above its total.
static bool can_pack(const struct lh_tally *tally)
{
    __int128 bytes = 0;
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++)
        bytes += tally->live_bytes[kind];
    return lh_cell_fits((struct lh_cohort){(int64_t)(bytes | tally->cell_bytes),
                                           (int64_t)(tally->samples | tally->cell_samples)}) &&
           (tally->live_count | tally->freed_samples) <= UINT32_MAX;
}

struct lh_error *lh_replay_current_packed(struct lh_replay *replay, struct lh_arena *arena,
                                          struct lh_snapshot *snapshot)
{
    if (!replay->has_current || !can_pack(&replay->tally)) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct lh_snapshot plain;
        LH_TRY(lh_replay_current(replay, &scratch, &plain));
        return lh_snapshot_pack(arena, &plain, snapshot);
    }
    size_t count = replay->order.count, cell_count = 0;
    for (size_t i = 0; i < count; i++)
        cell_count += row_at(replay, i)->row.cell_count;
    struct lh_packed_row *rows = LH_NEW(arena, struct lh_packed_row, count);
    lh_packed_cell *packed = LH_NEW(arena, lh_packed_cell, cell_count);
    LH_TRY_ALLOC(rows && packed);
    *snapshot = replay->heading;
    snapshot->packed_rows = rows;
    snapshot->packed_cells = packed;
    for (size_t i = 0; i < count; i++) {
        const struct lh_delta_row *row = &row_at(replay, i)->row;
        const struct lh_cohort *cells = cells_of(replay, row_at(replay, i));
        rows[i] = (struct lh_packed_row){
            .live = lh_cell_pack((struct lh_cohort){row->live_bytes, row->samples}),
            .stack = row->stack,
            .live_count = (uint32_t)row->live_count,
            .freed_samples = (uint32_t)row->freed_samples,
            .cohort_set = (uint32_t)(row->cell_set >> LH_CELL_FIRST_COHORT),
            .kind = row->kind,
            .size_class = row->size_class,
            .has_inherited = row->cell_set & 1U << LH_CELL_INHERITED,
            .cell_count = row->cell_count};
        for (size_t j = 0; j < row->cell_count; j++)
            *packed++ = lh_cell_pack(cells[j]);
    }
    return NULL;
}
