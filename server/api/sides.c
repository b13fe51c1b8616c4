#include "server/api/sides.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/units.h"

#define HOW_TO_COUNT "'leakhound snapshot --kind managed'"

enum { FRESH_MS = 10 * LH_MINUTE_MS };

struct tally {
    struct lh_map owners; // the processes that have types
    size_t native, types;
    size_t uncounted; // running .NET processes with no types
    const struct stored_process *an_uncounted, *stalest;
};

static void tally_deinit(struct tally *tally)
{
    lh_map_deinit(&tally->owners);
}

static struct lh_error *take_tally(const stored_processes *chosen, struct tally *tally)
{
    for (size_t i = 0; i < chosen->count; i++) {
        const struct stored_process *each = &chosen->items[i];
        if (!each->last_snapshot_unix_ms)
            continue;
        ++*(each->is_of_types ? &tally->types : &tally->native);
        if (!each->is_of_types)
            continue;
        LH_TRY_ALLOC(lh_map_insert(&tally->owners, (uint64_t)each->owner_id));
        if (!each->shown.has_ended_unix_ms &&
            (!tally->stalest ||
             each->last_snapshot_unix_ms < tally->stalest->last_snapshot_unix_ms))
            tally->stalest = each;
    }
    for (size_t i = 0; i < chosen->count; i++) {
        const struct stored_process *each = &chosen->items[i];
        if (each->shown.runtime && !each->shown.has_ended_unix_ms &&
            !lh_map_find(&tally->owners, (uint64_t)each->id) && !tally->uncounted++)
            tally->an_uncounted = each;
    }
    return NULL;
}

static struct lh_error *say(struct lh_arena *arena, note_list *notes, char *note)
{
    LH_TRY_ALLOC(note && LH_PUSH(arena, notes, note));
    return NULL;
}

static struct lh_error *explain(struct lh_arena *arena, enum heap_side side,
                                const struct tally *tally, note_list *notes)
{
    if (tally->uncounted)
        LH_TRY(say(arena, notes,
                   lh_arena_printf(
                       arena,
                       "No figure counts the managed heap of %s .NET process%s (%s). " HOW_TO_COUNT
                       " takes its types, with a short pause.",
                       lh_format_count((int64_t)tally->uncounted).text,
                       tally->uncounted == 1 ? "" : "es", tally->an_uncounted->shown.service)));
    if (side == SIDE_NATIVE)
        return tally->types ? say(arena, notes,
                                  "This is the native side; --kind managed shows .NET's types.")
                            : NULL;
    int64_t now_unix_ms = lh_now_unix_ms();
    if (!tally->stalest || now_unix_ms - tally->stalest->last_snapshot_unix_ms < FRESH_MS)
        return NULL;
    return say(
        arena, notes,
        lh_arena_printf(
            arena,
            "The types of %s on %s were last counted %s ago, and nothing is "
            "known of them since; " HOW_TO_COUNT " counts them again.",
            tally->stalest->shown.service, tally->stalest->shown.node,
            lh_format_time_between(tally->stalest->last_snapshot_unix_ms, now_unix_ms).text));
}

static bool belongs(const struct stored_process *history, enum heap_side side,
                    const struct tally *tally)
{
    if (side != SIDE_BOTH)
        return history->shown.imported || history->is_of_types == (side == SIDE_MANAGED);
    // Or a note would call a process "not seen" beside a verdict on its types.
    return history->is_of_types || history->shown.gap != LH__GAP__NO_PROBE ||
           !lh_map_find(&tally->owners, (uint64_t)history->id);
}

struct lh_error *side_keep(struct lh_arena *arena, enum heap_side side, const Lh__Selection *select,
                           stored_processes *chosen, note_list *notes)
{
    LH_AUTO(tally_deinit) struct tally tally = {0};
    LH_TRY(take_tally(chosen, &tally));
    bool is_asked_for_native = side == SIDE_NATIVE;
    if (side == SIDE_USUAL)
        side = tally.types && !tally.native ? SIDE_MANAGED : SIDE_NATIVE;
    size_t notes_before = notes->count, kept = 0;
    if (!is_asked_for_native && !select->has_until_unix_ms)
        LH_TRY(explain(arena, side, &tally, notes));
    for (size_t i = 0; i < chosen->count; i++)
        if (belongs(&chosen->items[i], side, &tally))
            chosen->items[kept++] = chosen->items[i];
    chosen->count = kept;
    if (kept || notes->count > notes_before)
        return NULL;
    return say(arena, notes,
               side == SIDE_MANAGED
                   ? "There is no managed snapshot; " HOW_TO_COUNT
                     " takes one of each .NET process."
                   : "What matches has only managed snapshots, which --kind managed shows.");
}

struct lh_error *side_check(enum heap_side side, const struct lh_history *history, const char *id)
{
    if (history->is_imported || side != (history->is_of_types ? SIDE_NATIVE : SIDE_MANAGED))
        return NULL;
    return lh_error_new(LH_USAGE, "snapshot %s is %s, and says nothing of the %s heap", id,
                        history->is_of_types ? "managed" : "native",
                        history->is_of_types ? "native" : "managed");
}
