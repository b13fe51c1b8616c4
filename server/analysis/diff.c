#include "server/analysis/diff.h"

#include "server/analysis/tally.h"

static bool counts_are_known(const struct tally_line *line)
{
    return !line->sides[TALLY_BEFORE].count_unknown && !line->sides[TALLY_AFTER].count_unknown;
}

static int64_t rise_count(const struct tally_line *line)
{
    return line->sides[TALLY_AFTER].count - line->sides[TALLY_BEFORE].count;
}

static struct lh_error *add_stack(struct lh_arena *arena, const struct tally *tally,
                                  const struct tally_line *line, Lh__DiffReply *reply)
{
    Lh__DiffStack *stack = lh_pb_new(arena, &lh__diff_stack__descriptor);
    LH_TRY_ALLOC(stack && LH_PB_ADD(arena, reply, stacks, stack));
    stack->delta_bytes = tally_rise_bytes(line);
    if (counts_are_known(line))
        LH_PB_SET(stack, delta_count, rise_count(line));
    stack->before_bytes = line->sides[TALLY_BEFORE].bytes;
    stack->after_bytes = line->sides[TALLY_AFTER].bytes;
    stack->blame = blame_frame(line->path, &tally->callers, NULL);
    stack->cut = line->path->stack->truncated;
    return frames_export(arena, line->path->stack, &stack->frames, &stack->n_frames);
}

static void summarize(const struct tally *tally, Lh__DiffReply *reply)
{
    reply->delta_bytes = tally_rise_bytes(&tally->total);
    reply->before_bytes = tally->total.sides[TALLY_BEFORE].bytes;
    reply->after_bytes = tally->total.sides[TALLY_AFTER].bytes;
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        int64_t unix_ms = source->snapshot->time_unix_ms;
        if (source->side == TALLY_AFTER) {
            reply->processes++;
            LH_PB_SET(reply, after_time_unix_ms, LH_MAX(reply->after_time_unix_ms, unix_ms));
        } else if (!reply->has_before_time_unix_ms || unix_ms < reply->before_time_unix_ms) {
            LH_PB_SET(reply, before_time_unix_ms, unix_ms);
        }
    }
}

static struct lh_error *answer(struct lh_arena *arena, struct tally *tally, uint32_t limit,
                               Lh__DiffReply *diff)
{
    LH_TRY(tally_finish(tally));
    summarize(tally, diff);
    for (size_t i = 0; i < tally->catalog.paths.count; i++) {
        const struct tally_line *line = &tally->lines[i];
        if (!tally_rise_bytes(line) && !(counts_are_known(line) && rise_count(line)))
            continue;
        diff->stacks_total++;
        if (limit && diff->n_stacks == limit)
            diff->truncated = true;
        else
            LH_TRY(add_stack(arena, tally, line, diff));
    }
    LH_PB_SET(diff, kind, tally->catalog.kind);
    char *note;
    LH_TRY(tally_loss_note(tally, arena, &note));
    LH_TRY_ALLOC(!note || LH_PB_ADD(arena, diff, notes, note));
    return tally_say_blind_spots(tally, arena, &diff->notes, &diff->n_notes);
}

struct lh_error *diff_between(struct lh_arena *arena, const struct lh_fleet *before,
                              const struct lh_fleet *after, const Lh__DiffQuery *query,
                              Lh__DiffReply **reply)
{
    LH_AUTO(tally_deinit) struct tally tally = {.catalog.kind = query->kind};
    LH_TRY(tally_add_latest(&tally, before, TALLY_BEFORE));
    LH_TRY(tally_add_latest(&tally, after, TALLY_AFTER));
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__diff_reply__descriptor));
    LH_TRY(answer(arena, &tally, query->limit, *reply));
    if (before->processes.count != after->processes.count)
        LH_TRY_ALLOC(LH_PB_SAY(arena, *reply, notes,
                               "The number of processes differs: %zu before and %zu after.",
                               before->processes.count, after->processes.count));
    return NULL;
}

struct lh_error *diff_over_time(struct lh_arena *arena, const struct lh_fleet *fleet,
                                const Lh__DiffQuery *query, Lh__DiffReply **reply)
{
    LH_AUTO(tally_deinit) struct tally tally = {.catalog.kind = query->kind};
    size_t left_out = 0;
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_snapshot *snapshots = fleet->processes.items[i].snapshots.items;
        size_t count = fleet->processes.items[i].snapshots.count;
        while (count && snapshots[count - 1].final)
            count--;
        if (count < 2) {
            left_out++;
            continue;
        }
        LH_TRY(tally_add(&tally, (struct tally_source){fleet, snapshots, TALLY_BEFORE}));
        LH_TRY(tally_add(&tally, (struct tally_source){fleet, &snapshots[count - 1], TALLY_AFTER}));
    }
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__diff_reply__descriptor));
    LH_TRY(answer(arena, &tally, query->limit, *reply));
    if (left_out)
        LH_TRY_ALLOC(LH_PB_SAY(arena, *reply, notes,
                               "Left out %zu process%s with fewer than two snapshots to compare.",
                               left_out, left_out == 1 ? "" : "es"));
    return NULL;
}
