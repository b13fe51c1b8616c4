#include "server/analysis/tally.h"

#include "base/hash.h"
#include "base/units.h"
#include "proto/size_class.h"
#include "server/analysis/blind_spots.h"

/// What is needed only while adding up.
struct workings {
    struct group *group_of_path;
    struct lh_map line_numbers; // 1 + an index into the lines, by group_key
    struct lh_map kin;          // the number of sources, by side and node
};

static void workings_deinit(struct workings *workings)
{
    lh_map_deinit(&workings->line_numbers);
    lh_map_deinit(&workings->kin);
}

void tally_deinit(struct tally *tally)
{
    catalog_deinit(&tally->catalog);
}

struct lh_error *tally_add(struct tally *tally, struct tally_source source)
{
    LH_TRY_ALLOC(LH_PUSH(&tally->catalog.arena, &tally->sources, source));
    tally->source_counts[source.side]++;
    return catalog_add(&tally->catalog, source.fleet, source.snapshot);
}

struct lh_error *tally_add_latest(struct tally *tally, const struct lh_fleet *fleet, enum side side)
{
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        const struct lh_snapshot *last = &process->snapshots.items[process->snapshots.count - 1];
        LH_TRY(tally_add(tally, (struct tally_source){fleet, process, last, side, NULL}));
    }
    return NULL;
}

static struct lh_error *group_paths(struct tally *tally, struct workings *workings)
{
    struct catalog *catalog = &tally->catalog;
    LH_AUTO(callers_deinit) struct callers callers = {0};
    LH_TRY(callers_add_all(&callers, catalog));
    workings->group_of_path = LH_NEW(&catalog->arena, struct group, catalog->paths.count);
    LH_TRY_ALLOC(workings->group_of_path);
    for (size_t i = 0; i < catalog->paths.count; i++)
        workings->group_of_path[i] = group_of_path(tally->by, &catalog->paths.items[i], &callers);
    return NULL;
}

static uint64_t kin_key(const struct tally_source *source)
{
    return lh_hash_text(source->side, source->process->node);
}

static struct lh_error *measure_sides(struct tally *tally, struct workings *workings)
{
    double gaps[SIDE_COUNT] = {0}, known[SIDE_COUNT] = {0};
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        gaps[source->side] += (double)source->snapshot->sample_bytes;
        known[source->side] += source->snapshot->sample_bytes > 0;
        struct lh_map_entry *kin = lh_map_insert(&workings->kin, kin_key(source));
        LH_TRY_ALLOC(kin);
        kin->number++;
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        tally->scale.sample_bytes[side] = gaps[side] / LH_MAX(known[side], 1);
        tally->scale.divisor[side] =
            tally->takes_means ? (double)LH_MAX(tally->source_counts[side], 1) : 1;
    }
    return NULL;
}

static bool add_amount(struct tally_amount *amount, const struct lh_row *row)
{
    amount->count_unknown |= !row->live_count;
    return !__builtin_add_overflow(amount->bytes, row->live_bytes, &amount->bytes) &&
           !__builtin_add_overflow(amount->count, row->live_count, &amount->count);
}

static struct lh_error *add_row(struct tally_sum *sum, const struct lh_row *row)
{
    if (!add_amount(&sum->all, row) ||
        (row->size_class >= LH_SIZE_LARGE && !add_amount(&sum->large, row)))
        return lh_error_new(LH_LIMIT, "the snapshots add up to more than 8 EiB");
    if (row->size_class == LH_SIZE_UNKNOWN)
        sum->unsized_bytes += row->live_bytes;
    return NULL;
}

/// NULL if there is no memory.
static struct tally_line *line_for(struct tally *tally, struct workings *workings, size_t path,
                                   const struct lh_row *row)
{
    struct group group = workings->group_of_path[path];
    group.size_class = row->size_class < LH_SIZE_CLASS_COUNT ? row->size_class : LH_SIZE_UNKNOWN;
    struct lh_map_entry *entry = lh_map_insert(&workings->line_numbers, group_key(&group));
    if (!entry)
        return NULL;
    if (!entry->number) {
        struct tally_line fresh = {.heaviest_bytes = -1};
        if (!LH_PUSH(&tally->catalog.arena, &tally->lines, fresh))
            return NULL;
        entry->number = tally->lines.count;
    }
    struct tally_line *line = &tally->lines.items[entry->number - 1];
    if (row->live_bytes > line->heaviest_bytes ||
        (row->live_bytes == line->heaviest_bytes && path < line->number)) {
        line->group = group;
        line->heaviest_bytes = row->live_bytes;
        line->number = path;
    }
    return line;
}

static struct lh_error *add_source(struct tally *tally, struct workings *workings,
                                   const struct tally_source *source)
{
    const struct lh_snapshot *snapshot = source->snapshot, *twin = source->twin;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_snapshot plain_twin;
    if (twin && twin->packed_rows) {
        LH_TRY(lh_snapshot_copy(&scratch, twin, &plain_twin));
        twin = &plain_twin;
    }
    struct noise_source sampled = {
        .snapshot = snapshot,
        .side = source->side,
        .twin = twin,
        .counts_frees =
            twin && (source->process->counts_frees ||
                     noise_counts_frees(twin->age_ms > snapshot->age_ms ? twin : snapshot)),
        .kin = (double)lh_map_find(&workings->kin, kin_key(source))->number};
    const uint32_t *paths = catalog_paths_of(&tally->catalog, snapshot);
    LH_EACH_ROW (at, snapshot) {
        const struct lh_row *row = &at.row;
        if (row->kind != tally->catalog.kind)
            continue;
        struct tally_line *line = line_for(tally, workings, paths[at.next - 1], row);
        LH_TRY_ALLOC(line);
        LH_TRY(add_row(&line->sides[source->side], row));
        LH_TRY(add_row(&tally->total.sides[source->side], row));
        if (!tally->measures_noise)
            continue;
        struct lh_cohort cohorts[LH_MAX_COHORTS];
        struct lh_row whole = lh_cursor_whole_row(&at, cohorts);
        noise_add_row(&line->noise, &tally->scale, &sampled, &whole);
    }
    return NULL;
}

static void take_means(const struct tally *tally, struct tally_line *line)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct tally_sum *sum = &line->sides[side];
        int64_t sources = (int64_t)LH_MAX(tally->source_counts[side], 1);
        int64_t *figures[] = {&sum->all.bytes, &sum->all.count, &sum->large.bytes,
                              &sum->large.count, &sum->unsized_bytes};
        for (size_t i = 0; i < LH_COUNT(figures); i++)
            *figures[i] = *figures[i] / sources + (2 * (*figures[i] % sources) >= sources);
    }
}

static int by_rise(const void *left, const void *right)
{
    const struct tally_line *a = left, *b = right;
    int order = LH_COMPARE(tally_rise_bytes(b), tally_rise_bytes(a));
    return order ? order : LH_COMPARE(a->number, b->number);
}

static int by_size_class(const void *left, const void *right)
{
    const struct tally_line *a = left, *b = right;
    return LH_COMPARE(a->group.size_class, b->group.size_class);
}

struct lh_error *tally_finish(struct tally *tally)
{
    LH_AUTO(workings_deinit) struct workings workings = {0};
    LH_TRY(catalog_finish(&tally->catalog));
    LH_TRY(group_paths(tally, &workings));
    LH_TRY(measure_sides(tally, &workings));
    for (size_t i = 0; i < tally->sources.count; i++)
        LH_TRY(add_source(tally, &workings, &tally->sources.items[i]));
    for (size_t i = 0; i < tally->lines.count; i++) {
        noise_add(&tally->total.noise, &tally->lines.items[i].noise);
        if (tally->takes_means)
            take_means(tally, &tally->lines.items[i]);
    }
    if (tally->takes_means)
        take_means(tally, &tally->total);
    lh_sort(tally->lines.items, tally->lines.count, sizeof *tally->lines.items,
            tally->by == LH__GROUPING__SIZE ? by_size_class : by_rise);
    return NULL;
}

struct notes {
    char **notes;
    size_t n_notes;
};

static struct lh_error *say_losses(const struct tally *tally, struct lh_arena *arena,
                                   struct notes *said)
{
    size_t on_side[SIDE_COUNT] = {0};
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        on_side[source->side] += source->snapshot->lost_samples > 0;
    }
    size_t lossy = LH_MAX(on_side[SIDE_BEFORE], on_side[SIDE_AFTER]); // they may be the same ones
    if (lossy)
        LH_TRY_ALLOC(LH_PB_SAY(arena, said, notes,
                               "%zu process%s lost samples, so the figures may be too low.", lossy,
                               lossy == 1 ? "" : "es"));
    return NULL;
}

static struct lh_error *say_ungrouped(const struct tally *tally, struct lh_arena *arena,
                                      struct notes *said)
{
    const struct tally_sum *after = &tally->total.sides[SIDE_AFTER];
    // Where no size is known, the other views claim nothing about large blocks.
    bool claims_sizes =
        tally->by == LH__GROUPING__SIZE ||
        (!tally->source_counts[SIDE_BEFORE] && after->unsized_bytes < after->all.bytes);
    if (after->unsized_bytes && claims_sizes)
        LH_TRY_ALLOC(LH_PB_SAY(arena, said, notes,
                               "Block sizes are unknown for %s: a file's stack needs "
                               "\"size_class\" or \"live_count\".",
                               lh_format_size(after->unsized_bytes).text));
    if (tally->by == LH__GROUPING__MODULE && tally->lines.count == 1 &&
        !group_key(&tally->lines.items[0].group))
        LH_TRY_ALLOC(LH_PB_SAY(arena, said, notes,
                               "These frames do not name their modules; try --by function."));
    return NULL;
}

struct lh_error *tally_say_gaps(const struct tally *tally, struct lh_arena *arena, char ***notes,
                                size_t *count)
{
    struct notes said = {*notes, *count};
    LH_TRY(say_losses(tally, arena, &said));
    LH_TRY(say_ungrouped(tally, arena, &said));
    *notes = said.notes;
    *count = said.n_notes;
    struct blind_spots spots = {0};
    for (size_t i = 0; i < tally->sources.count; i++)
        if (tally->sources.items[i].side == SIDE_AFTER)
            blind_spots_add(&spots, tally->sources.items[i].snapshot);
    return blind_spots_say(&spots, NULL, arena, notes, count);
}
