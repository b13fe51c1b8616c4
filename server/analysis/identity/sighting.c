#include "server/analysis/identity/sighting.h"

#include <inttypes.h>

#include "server/analysis/frames.h"
#include "server/analysis/leaks.h"

static struct stack_marks marks_of(const struct call_path *path)
{
    uint64_t names = 1, addresses = 2;
    for (uint32_t i = 0; i < path->stack->depth; i++) {
        const struct lh_frame *frame = &path->stack->frames[i];
        if (i >= path->own.first && i < path->own.end)
            names = lh_hash_add(names, path->functions[i]);
        if (!frame->has_offset)
            addresses = lh_hash_add(lh_hash_text(addresses, frame->function), frame->line);
        else if (!frame->inlined)
            addresses = lh_hash_add(lh_hash_text(addresses, frame->module_id), frame->offset);
    }
    return (struct stack_marks){{names, addresses}};
}

static uint64_t site_of(const struct lh_frame *frame)
{
    const char *name = frame->function;
    size_t len = name ? function_len_without_parameters(name) : 0;
    if (name && name[len])
        return lh_hash_bytes(0, (struct lh_bytes){(const uint8_t *)name, len});
    return frame_function_key(frame);
}

uint64_t sighting_site_of_name(const char *function)
{
    return site_of(&(struct lh_frame){.function = function});
}

static const char *name_of(struct lh_arena *arena, const struct lh_frame *frame)
{
    if (frame->function)
        return lh_arena_strdup(arena, frame->function);
    return lh_arena_printf(arena, "%s+0x%" PRIx64, frame->module ? frame->module : "?",
                           frame->offset);
}

static int by_names_mark(const void *left, const void *right)
{
    const struct stack_marks *a = left, *b = right;
    return LH_COMPARE(a->of[0], b->of[0]);
}

struct lh_error *sighting_of(struct lh_arena *arena, const struct lead *lead,
                             struct sighting *sighting)
{
    size_t count = lead->bug->paths.count;
    struct stack_marks *stacks = LH_NEW(arena, struct stack_marks, count);
    LH_TRY_ALLOC(stacks);
    for (size_t i = 0; i < count; i++)
        stacks[i] = marks_of(lead_path(lead, i));
    // Of very many stacks, the least marks are a sample that every query takes alike.
    lh_sort(stacks + 1, count - 1, sizeof *stacks, by_names_mark);
    *sighting = (struct sighting){.finding = lead->finding,
                                  .name = "an unknown stack",
                                  .stacks = stacks,
                                  .event_bytes = lead->extent->event_bytes,
                                  .stack_count = LH_MIN(count, (size_t)SIGHTING_MAX_STACKS)};
    const struct lh_stack *stack = lead_path(lead, 0)->stack;
    if (lead->finding->blame < stack->depth) {
        sighting->site = site_of(&stack->frames[lead->finding->blame]);
        LH_TRY_ALLOC(sighting->name = name_of(arena, &stack->frames[lead->finding->blame]));
    }
    return NULL;
}

struct lh_error *sighting_collect(void *context, const struct lead *lead)
{
    struct sighting_collector *collector = context;
    struct sighting sighting;
    LH_TRY(sighting_of(collector->arena, lead, &sighting));
    LH_TRY_ALLOC(LH_PUSH(collector->arena, collector->sightings, sighting));
    return NULL;
}

struct lh_error *sightings_judge(struct lh_arena *arena, const struct lh_fleet *fleet,
                                 const Lh__LeaksQuery *query, sighting_list *sightings,
                                 Lh__LeaksReply **reply)
{
    struct leaks_observer observer = {sighting_collect,
                                      &(struct sighting_collector){arena, sightings}};
    return leaks_judge_observed(arena, fleet, query, observer, reply);
}
