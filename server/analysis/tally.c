#include "server/analysis/tally.h"

#include "server/analysis/blind_spots.h"

void tally_deinit(struct tally *tally)
{
    callers_deinit(&tally->callers);
    catalog_deinit(&tally->catalog);
}

struct lh_error *tally_add(struct tally *tally, struct tally_source source)
{
    LH_TRY_ALLOC(LH_PUSH(&tally->catalog.arena, &tally->sources, source));
    return catalog_add(&tally->catalog, source.fleet, source.snapshot);
}

struct lh_error *tally_add_latest(struct tally *tally, const struct lh_fleet *fleet,
                                  enum tally_side side)
{
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        const struct lh_snapshot *last = &process->snapshots.items[process->snapshots.count - 1];
        LH_TRY(tally_add(tally, (struct tally_source){fleet, last, side}));
    }
    return NULL;
}

static struct lh_error *add_row(struct tally_sum *sum, const struct lh_row *row)
{
    sum->count_unknown |= !row->live_count;
    if (__builtin_add_overflow(sum->bytes, row->live_bytes, &sum->bytes) ||
        __builtin_add_overflow(sum->count, row->live_count, &sum->count))
        return lh_error_new(LH_LIMIT, "the snapshots add up to more than 8 EiB");
    return NULL;
}

static int by_rise(const void *left, const void *right)
{
    const struct tally_line *a = left, *b = right;
    int order = LH_COMPARE(tally_rise_bytes(b), tally_rise_bytes(a));
    return order ? order : LH_COMPARE(a->path, b->path);
}

struct lh_error *tally_finish(struct tally *tally)
{
    struct catalog *catalog = &tally->catalog;
    LH_TRY(catalog_finish(catalog));
    LH_TRY(callers_add_all(&tally->callers, catalog));
    LH_TRY_ALLOC(tally->lines = LH_NEW(&catalog->arena, struct tally_line, catalog->paths.count));
    for (size_t i = 0; i < catalog->paths.count; i++)
        tally->lines[i].path = &catalog->paths.items[i];
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        for (size_t j = 0; j < source->snapshot->row_count; j++) {
            const struct lh_row *row = &source->snapshot->rows[j];
            if (row->kind != catalog->kind)
                continue;
            struct tally_line *line = &tally->lines[catalog_path_of(catalog, source->fleet, row)];
            LH_TRY(add_row(&line->sides[source->side], row));
            LH_TRY(add_row(&tally->total.sides[source->side], row));
        }
    }
    lh_sort(tally->lines, catalog->paths.count, sizeof *tally->lines, by_rise);
    return NULL;
}

struct lh_error *tally_loss_note(const struct tally *tally, struct lh_arena *arena, char **note)
{
    size_t on_side[TALLY_SIDES] = {0};
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        on_side[source->side] += source->snapshot->lost_samples > 0;
    }
    size_t lossy = LH_MAX(on_side[TALLY_BEFORE], on_side[TALLY_AFTER]); // they may be the same ones
    *note = NULL;
    if (lossy)
        LH_TRY_ALLOC(*note = lh_arena_printf(arena,
                                             "%zu process%s lost samples, so the figures may be "
                                             "too low.",
                                             lossy, lossy == 1 ? "" : "es"));
    return NULL;
}

struct lh_error *tally_say_blind_spots(const struct tally *tally, struct lh_arena *arena,
                                       char ***notes, size_t *count)
{
    struct blind_spots spots = {0};
    for (size_t i = 0; i < tally->sources.count; i++)
        if (tally->sources.items[i].side == TALLY_AFTER)
            blind_spots_add(&spots, tally->sources.items[i].snapshot);
    return blind_spots_say(&spots, NULL, arena, notes, count);
}
