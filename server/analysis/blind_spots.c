#include "server/analysis/blind_spots.h"

#include <ctype.h>

#include "proto/pb.h"
#include "proto/rows.h"

void blind_spots_add(struct blind_spots *spots, const struct lh_snapshot *latest)
{
    spots->processes++;
    spots->attached += latest->attached;
    spots->paused += latest->paused;
    spots->resumed += !latest->paused && latest->resumed_age_ms;
}

struct lh_error *blind_spots_say(const struct blind_spots *spots, const char *service,
                                 struct lh_arena *arena, char ***notes, size_t *count)
{
    const struct {
        size_t processes;
        const char *fact, *for_figures, *for_verdict;
    } kinds[] = {
        {spots->attached, "the probe was attached after the start",
         "blocks from before the attach are unseen", "blocks from before the attach are unseen"},
        {spots->paused, "sampling is off", "new blocks are unseen; " ATTACH_ADVICE " turns it on",
         "only the time until it went off is judged; " ATTACH_ADVICE " turns it on"},
        {spots->resumed, "sampling was off for a while", "blocks born then are unseen",
         "only the time since is judged"},
    };
    struct {
        char **notes;
        size_t n_notes;
    } said = {*notes, *count};
    for (size_t i = 0; i < LH_COUNT(kinds); i++) {
        if (!kinds[i].processes)
            continue;
        const char *whom = spots->processes == 1
                               ? ""
                               : lh_arena_printf(arena, " in %zu of %zu processes",
                                                 kinds[i].processes, spots->processes);
        LH_TRY_ALLOC(whom && LH_PB_SAY(arena, &said, notes, "%s%s%c%s%s, so %s.",
                                       service ? service : "", service ? ": " : "",
                                       service ? *kinds[i].fact : toupper(*kinds[i].fact),
                                       kinds[i].fact + 1, whom,
                                       service ? kinds[i].for_verdict : kinds[i].for_figures));
    }
    *notes = said.notes;
    *count = said.n_notes;
    return NULL;
}

/// Where a stretch begins, in the ages and cohorts of the whole process.
struct origin {
    int64_t age_ms;
    int64_t boundary_s; // between two cohorts of every snapshot, and no later than the stretch
    bool keeps_cohorts;
};

/// Cohorts are as wide as the whole life makes them, and often too few are left to show a shape.
/// The snapshots are then judged as a series.
static struct origin find_origin(int64_t resumed_age_ms, const struct lh_snapshot *last)
{
    int64_t width_s = last->cohort_seconds;
    if (width_s <= 0)
        return (struct origin){.age_ms = resumed_age_ms};
    int64_t boundary_s = resumed_age_ms / 1000 / width_s * width_s;
    bool has_enough = (last->age_ms / 1000 - boundary_s) / width_s >= LH_MAX_COHORTS / 2;
    return (struct origin){has_enough ? 1000 * boundary_s : resumed_age_ms, boundary_s, has_enough};
}

static struct lh_error *rebase(struct lh_arena *arena, struct origin origin,
                               struct lh_snapshot *snapshot)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_TRY(lh_snapshot_copy(&scratch, snapshot, snapshot));
    struct lh_row *rows = (struct lh_row *)snapshot->rows;
    int64_t earlier =
        snapshot->cohort_seconds > 0 ? origin.boundary_s / snapshot->cohort_seconds : 0;
    for (size_t i = 0; i < snapshot->row_count; i++) {
        struct lh_row *row = &rows[i];
        for (int64_t moved = 0; moved < earlier && row->cohort_count; moved++) {
            row->inherited.bytes += row->cohorts->bytes;
            row->inherited.samples += row->cohorts->samples;
            row->cohorts++;
            row->cohort_count--;
        }
        if (!origin.keeps_cohorts)
            row->cohort_count = 0;
    }
    snapshot->age_ms -= origin.age_ms;
    snapshot->attached = true; // as after an attach, a full cache seems to fill
    if (!origin.keeps_cohorts)
        snapshot->cohort_seconds = 0;
    return lh_snapshot_pack(arena, snapshot, snapshot);
}

struct lh_error *blind_spots_cut(struct lh_arena *arena, const struct lh_history *process,
                                 const struct lh_history **stretch)
{
    const struct lh_snapshot *snapshots = process->snapshots.items;
    size_t end = process->snapshots.count;
    while (end && (snapshots[end - 1].paused || (snapshots[end - 1].final && end > 1)))
        end--;
    *stretch = end ? process : NULL;
    if (!end)
        return NULL;
    const struct lh_snapshot *last = &snapshots[end - 1];
    int64_t resumed_age_ms = LH_MIN(last->resumed_age_ms, last->age_ms);
    size_t begin = end - 1;
    while (begin && !snapshots[begin - 1].paused && snapshots[begin - 1].age_ms >= resumed_age_ms)
        begin--;
    if (begin && snapshots[begin - 1].age_ms >= resumed_age_ms) // a file may not say when
        resumed_age_ms = snapshots[begin].age_ms;
    if (!resumed_age_ms && (end == process->snapshots.count || !snapshots[end].paused))
        return NULL;

    struct lh_history *cut = lh_arena_copy(arena, process, sizeof *process);
    LH_TRY_ALLOC(*stretch = cut);
    cut->ended |= snapshots[process->snapshots.count - 1].final;
    cut->snapshots.count = cut->snapshots.capacity = end - begin;
    cut->snapshots.items = lh_arena_copy(arena, &snapshots[begin], (end - begin) * sizeof *last);
    LH_TRY_ALLOC(cut->snapshots.items);
    struct origin origin = find_origin(resumed_age_ms, last);
    for (size_t i = 0; resumed_age_ms && i < cut->snapshots.count; i++)
        LH_TRY(rebase(arena, origin, &cut->snapshots.items[i]));
    return NULL;
}
