#include "server/analysis/top.h"

#include "server/analysis/tally.h"

/// The total and each entry name these fields alike.
#define PUT_SUM(message, sum)                                                                      \
    do {                                                                                           \
        (message)->live_bytes = (sum)->all.bytes;                                                  \
        (message)->live_count = (sum)->all.count;                                                  \
        (message)->large_bytes = (sum)->large.bytes;                                               \
        (message)->large_count = (sum)->large.count;                                               \
        (message)->has_live_count = !(sum)->all.count_unknown;                                     \
        (message)->has_large_bytes = knows_sizes(sum);                                             \
        (message)->has_large_count = knows_sizes(sum) && !(sum)->large.count_unknown;              \
    } while (0)

static bool knows_sizes(const struct tally_sum *sum)
{
    return !sum->unsized_bytes || sum->unsized_bytes < sum->all.bytes;
}

static struct lh_error *add_stack(struct lh_arena *arena, const struct tally_line *line,
                                  Lh__TopReply *reply)
{
    Lh__TopStack *stack = lh_pb_new(arena, &lh__top_stack__descriptor);
    LH_TRY_ALLOC(stack && LH_PB_ADD(arena, reply, stacks, stack));
    PUT_SUM(stack, &line->sides[SIDE_AFTER]);
    struct group_label label;
    LH_TRY(group_describe(arena, &line->group, &label));
    GROUP_LABEL_PUT(stack, label);
    return NULL;
}

static void summarize(const struct tally *tally, Lh__TopReply *reply)
{
    PUT_SUM(reply, &tally->total.sides[SIDE_AFTER]);
    reply->stacks_total = (int64_t)tally->lines.count;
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
    LH_AUTO(tally_deinit) struct tally tally = {.by = query->by, .catalog.kind = query->kind};
    LH_TRY(tally_add_latest(&tally, fleet, SIDE_AFTER));
    LH_TRY(tally_finish(&tally));

    Lh__TopReply *top = *reply = lh_pb_new(arena, &lh__top_reply__descriptor);
    LH_TRY_ALLOC(top);
    LH_PB_SET(top, kind, query->kind);
    LH_PB_SET(top, by, query->by);
    summarize(&tally, top);
    top->truncated = query->limit && query->limit < tally.lines.count;
    size_t shown = top->truncated ? query->limit : tally.lines.count;
    for (size_t i = 0; i < shown; i++)
        LH_TRY(add_stack(arena, &tally.lines.items[i], top));
    return tally_say_gaps(&tally, arena, &top->notes, &top->n_notes);
}
