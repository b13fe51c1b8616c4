// A row has room only from its oldest cell to its newest, so a delta costs what it changes and a
// process's state fits a core's cache. Rows and cells lie in two pools that only grow, and are
// rebuilt when they are mostly waste. Adding or removing rows moves only their numbers.
#include <inttypes.h>
#include <stdlib.h>

#include "base/vector.h"
#include "proto/delta.h"
#include "proto/delta_change.h"
#include "proto/rows.h"

enum { TOLERATED_WASTE = 1 << 16, SPARE_CELLS = 3 };

/// The numbers of cells from `first` to just before `end`.
struct cell_range {
    uint8_t first, end;
};

struct held_row {
    struct lh_delta_row row;
    uint32_t cell_zero; // where in the pool its cell 0 would be
    struct cell_range room;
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
    LH_VECTOR(uint32_t) order; // of the rows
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

static struct lh_cohort *cells_of(const struct pools *pools, const struct held_row *held)
{
    return pools->cells.items + held->cell_zero;
}

/// Points the row at new room, whose cells are not set. False if there is no memory.
static inline bool give_room(struct pools *pools, struct held_row *held, struct cell_range room)
{
    size_t first = LH_MAX(pools->cells.count, (size_t)LH_CELL_COUNT); // so cell 0 is in the pool
    if (!LH_RESERVE(NULL, &pools->cells, 2 * (size_t)LH_CELL_COUNT))
        return false;
    pools->cells.count = first + room.end - room.first;
    held->cell_zero = (uint32_t)(first - room.first);
    held->room = room;
    return true;
}

/// It is empty if the next change is to no cell.
static inline struct cell_range next_cells(const struct lh_delta_reader *reader)
{
    const Lh__Delta *delta = reader->delta;
    uint32_t count = delta->cell_counts[reader->next_change];
    if (!count)
        return (struct cell_range){0};
    const uint32_t *cells = delta->cells + reader->next_cell;
    return (struct cell_range){(uint8_t)cells[0], (uint8_t)(cells[count - 1] + 1)};
}

static bool widen(struct pools *pools, struct held_row *held, struct cell_range needed)
{
    struct held_row old = *held;
    struct cell_range room = {
        LH_MIN(needed.first, old.room.first),
        LH_MIN(LH_MAX(needed.end + SPARE_CELLS, old.room.end), LH_CELL_COUNT)};
    if (!give_room(pools, held, room))
        return false;
    memcpy(cells_of(pools, held) + old.room.first, cells_of(pools, &old) + old.room.first,
           (size_t)(old.room.end - old.room.first) * sizeof(struct lh_cohort));
    return true;
}

static void take_from_tally(struct lh_replay *replay, const struct held_row *held)
{
    const struct lh_delta_row *row = &held->row;
    struct lh_tally *tally = &replay->tally;
    tally->live_bytes[row->kind] -= row->live_bytes;
    tally->live_count -= row->live_count;
    tally->samples -= row->samples;
    tally->freed_samples -= row->freed_samples;
    for (uint64_t set = row->cell_set; set; set &= set - 1) {
        struct lh_cohort cell = cells_of(&replay->pools, held)[__builtin_ctzll(set)];
        tally->cell_bytes -= cell.bytes;
        tally->cell_samples -= cell.samples;
    }
}

/// Moves the positions from `from` to just before `to` back over the gaps before them.
static void close_gaps(struct lh_replay *replay, size_t from, size_t to, size_t gaps)
{
    uint32_t *order = replay->order.items;
    if (gaps)
        memmove(order + from - gaps, order + from, (to - from) * sizeof *order);
}

static struct lh_error *touch_rows(struct lh_replay *replay, struct lh_delta_reader *reader)
{
    const Lh__Delta *delta = reader->delta;
    // Apart, the misses of the cache overlap.
    for (size_t i = 0, index = 0; i < delta->n_touched; i++, index++)
        __builtin_prefetch(row_at(replay, index += delta->touched[i] / 2));
    size_t gaps = 0, after_gap = 0;
    for (size_t i = 0, index = 0; i < delta->n_touched; i++, index++) {
        index += delta->touched[i] / 2;
        struct held_row *held = row_at(replay, index);
        if (delta->touched[i] % 2) {
            take_from_tally(replay, held);
            close_gaps(replay, after_gap, index, gaps++);
            after_gap = index + 1;
            continue;
        }
        struct cell_range needed = next_cells(reader);
        if (needed.end && (needed.first < held->room.first || needed.end > held->room.end))
            LH_TRY_ALLOC(widen(&replay->pools, held, needed));
        LH_TRY(lh_delta_change_row(reader, &held->row, cells_of(&replay->pools, held),
                                   &replay->tally));
    }
    close_gaps(replay, after_gap, replay->order.count, gaps);
    replay->order.count -= gaps;
    return NULL;
}

static bool comes_before(const struct lh_delta_row *a, const struct lh_delta_row *b)
{
    if (LH_LIKELY(a->stack != b->stack))
        return a->stack < b->stack;
    return a->kind != b->kind ? a->kind < b->kind : a->size_class < b->size_class;
}

/// How many of the first `count` rows come before `row`.
static size_t position_of(const struct lh_replay *replay, size_t count,
                          const struct lh_delta_row *row)
{
    size_t low = 0;
    for (; count; count /= 2)
        low += comes_before(&row_at(replay, low + count / 2)->row, row) * (count - count / 2);
    return low;
}

/// Gives the pool's last `added_count` rows their places in the order, starting with the last.
static struct lh_error *interleave(struct lh_replay *replay, size_t added_count)
{
    LH_TRY_ALLOC(LH_RESERVE(NULL, &replay->order, added_count));
    uint32_t *order = replay->order.items;
    size_t old_count = replay->order.count, number = replay->pools.rows.count;
    replay->order.count += added_count;
    while (added_count && old_count) {
        added_count--;
        const struct lh_delta_row *row = &replay->pools.rows.items[--number].row;
        size_t position = position_of(replay, old_count, row);
        if (position < old_count) {
            if (!comes_before(row, &row_at(replay, position)->row))
                return lh_error_new(LH_MALFORMED, "a delta adds a row that its base has");
            memmove(order + position + added_count + 1, order + position,
                    (old_count - position) * sizeof *order);
        }
        order[position + added_count] = (uint32_t)number;
        old_count = position;
    }
    while (added_count--)
        order[added_count] = (uint32_t)--number;
    return NULL;
}

static struct lh_error *add_rows(struct lh_replay *replay, struct lh_delta_reader *reader)
{
    size_t added_count = reader->delta->n_added_stacks;
    struct pools *pools = &replay->pools;
    LH_TRY_ALLOC(LH_RESERVE(NULL, &pools->rows, added_count));
    for (size_t i = 0; i < added_count; i++) {
        struct held_row *held = &pools->rows.items[pools->rows.count++];
        LH_TRY_ALLOC(give_room(pools, held, next_cells(reader)));
        lh_delta_begin_row(reader->delta, i, &held->row);
        LH_TRY(lh_delta_change_row(reader, &held->row, cells_of(pools, held), &replay->tally));
    }
    return interleave(replay, added_count);
}

static uint8_t folded(int number, int64_t factor)
{
    int cohort = number - LH_CELL_FIRST_COHORT;
    return (uint8_t)(cohort < 0 ? number : LH_CELL_FIRST_COHORT + cohort / factor);
}

/// Copies the row with no more room than it needs, and with each `factor` cohorts added up.
static bool copy_folded(const struct pools *from, const struct held_row *old, int64_t factor,
                        struct pools *to)
{
    uint64_t set = old->row.cell_set;
    struct cell_range room = {0};
    if (set)
        room = (struct cell_range){folded(__builtin_ctzll(set), factor),
                                   folded(63 - __builtin_clzll(set), factor) + 1};
    struct held_row held = *old;
    held.row.cell_set = held.row.cell_count = 0;
    if (!give_room(to, &held, room))
        return false;
    for (; set; set &= set - 1) {
        int number = __builtin_ctzll(set);
        lh_delta_add_to_cell(&held.row, cells_of(to, &held), folded(number, factor),
                             cells_of(from, old)[number]);
    }
    return LH_PUSH(NULL, &to->rows, held);
}

static struct lh_error *rebuild(struct lh_replay *replay, int64_t fold_factor)
{
    LH_AUTO(pools_deinit) struct pools tidy = {0};
    for (size_t i = 0; i < replay->order.count; i++) {
        LH_TRY_ALLOC(copy_folded(&replay->pools, row_at(replay, i), fold_factor, &tidy));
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
    bool is_wasteful = pools_size(&replay->pools) > 2 * replay->tidy_size + TOLERATED_WASTE;
    return is_wasteful || factor > 1 ? rebuild(replay, factor) : NULL;
}

static struct lh_error *apply(struct lh_replay *replay, struct lh_bytes body)
{
    LH_AUTO(lh_delta_reader_deinit) struct lh_delta_reader reader = {0};
    LH_TRY(lh_delta_reader_init(&reader, body));
    if (reader.delta->has_since_base_ms) {
        LH_TRY(prepare_base(replay, &reader));
        LH_TRY(touch_rows(replay, &reader));
        LH_TRY(add_rows(replay, &reader));
    } else {
        forget(replay);
        LH_TRY(add_rows(replay, &reader));
        replay->tidy_size = pools_size(&replay->pools);
    }
    replay->heading = reader.heading;
    replay->has_current = true;
    return lh_delta_check_totals(&reader, &replay->tally, true);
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
        rows[i] = lh_delta_plain_row(&held->row, cells_of(&replay->pools, held), cohorts);
        LH_TRY(lh_rows_copy_cohorts(arena, &rows[i], 1));
    }
    *snapshot = replay->heading;
    snapshot->rows = rows;
    return NULL;
}

_Static_assert(LH_MAX_ROWS *LH_CELL_COUNT < LH_PACKED_MOST_CELLS, "any snapshot's cells fit");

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
    struct lh_packed_row *rows = LH_NEW_UNSET(arena, struct lh_packed_row, count);
    lh_packed_cell *packed = LH_NEW_UNSET(arena, lh_packed_cell, cell_count);
    LH_TRY_ALLOC(rows && packed);
    *snapshot = replay->heading;
    snapshot->packed_rows = rows;
    snapshot->packed_cells = packed;
    for (size_t i = 0, next_cell = 0; i < count; i++) {
        const struct lh_delta_row *row = &row_at(replay, i)->row;
        const struct lh_cohort *cells = cells_of(&replay->pools, row_at(replay, i));
        rows[i] = (struct lh_packed_row){
            .live = lh_cell_pack((struct lh_cohort){row->live_bytes, row->samples}),
            .stack = row->stack,
            .live_count = (uint32_t)row->live_count,
            .freed_samples = (uint32_t)row->freed_samples,
            .cohort_set = (uint32_t)(row->cell_set >> LH_CELL_FIRST_COHORT),
            .first_cell = (uint32_t)next_cell,
            .kind = row->kind,
            .size_class = row->size_class,
            .has_inherited = row->cell_set >> LH_CELL_INHERITED & 1};
        for (uint64_t set = row->cell_set; set; set &= set - 1)
            packed[next_cell++] = lh_cell_pack(cells[__builtin_ctzll(set)]);
    }
    return NULL;
}
