#include "server/analysis/top.h"

#include "server/analysis/tally.h"

static struct lh_error *add_stack(struct lh_arena *arena, const struct tally *tally,
                                  const struct tally_line *line, Lh__TopReply *reply)
{
    Lh__TopStack *stack = lh_pb_new(arena, &lh__top_stack__descriptor);
    LH_TRY_ALLOC(stack && LH_PB_ADD(arena, reply, stacks, stack));
    const struct tally_sum *live = &line->sides[TALLY_AFTER];
    stack->live_bytes = live->bytes;
    if (!live->count_unknown)
        LH_PB_SET(stack, live_count, live->count);
    stack->blame = blame_frame(line->path, &tally->callers, NULL);
    stack->cut = line->path->stack->truncated;
    return frames_export(arena, line->path->stack, &stack->frames, &stack->n_frames);
}

static void summarize(const struct tally *tally, Lh__TopReply *reply)
{
    const struct tally_sum *live = &tally->total.sides[TALLY_AFTER];
    reply->live_bytes = live->bytes;
    if (!live->count_unknown)
        LH_PB_SET(reply, live_count, live->count);
    reply->stacks_total = (int64_t)tally->catalog.paths.count;
    reply->processes = (int64_t)tally->sources.count;
    reply->final = tally->sources.count > 0;
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct lh_snapshot *snapshot = tally->sources.items[i].snapshot;
        LH_PB_SET(reply, time_unix_ms, LH_MAX(reply->time_unix_ms, snapshot->time_unix_ms));
        if (snapshot->sample_bytes > reply->sample_bytes)
            LH_PB_SET(reply, sample_bytes, snapshot->sample_bytes);
        reply->final &= snapshot->final;
    }
}

struct lh_error *top_compute(struct lh_arena *arena, const struct lh_fleet *fleet,
                             const Lh__TopQuery *query, Lh__TopReply **reply)
{
    LH_AUTO(tally_deinit) struct tally tally = {.catalog.kind = query->kind};
    LH_TRY(tally_add_latest(&tally, fleet, TALLY_AFTER));
    LH_TRY(tally_finish(&tally));

    Lh__TopReply *top = *reply = lh_pb_new(arena, &lh__top_reply__descriptor);
    LH_TRY_ALLOC(top);
    LH_PB_SET(top, kind, query->kind);
    summarize(&tally, top);
    top->truncated = query->limit && query->limit < tally.catalog.paths.count;
    size_t shown = top->truncated ? query->limit : tally.catalog.paths.count;
    for (size_t i = 0; i < shown; i++)
        LH_TRY(add_stack(arena, &tally, &tally.lines[i], top));

    char *note;
    LH_TRY(tally_loss_note(&tally, arena, &note));
    LH_TRY_ALLOC(!note || LH_PB_ADD(arena, top, notes, note));
    return tally_say_blind_spots(&tally, arena, &top->notes, &top->n_notes);
}
