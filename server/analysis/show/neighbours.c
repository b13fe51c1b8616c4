#include "server/analysis/show/neighbours.h"

#include "server/analysis/reply_values.h"

struct neighbour {
    uint64_t function;
    const struct lh_frame *frame; // in its heaviest stack; NULL for the end of a stack
    double bytes, heaviest_bytes;
    int64_t stacks;
};

/// One side of the blamed function.
struct side {
    struct lh_arena scratch;
    LH_VECTOR(struct neighbour) neighbours;
    struct lh_map numbers; // by function, from 1
};

static void side_deinit(struct side *side)
{
    lh_map_deinit(&side->numbers);
    lh_arena_deinit(&side->scratch);
}

/// `at` is outside the path where the blamed frame is at its end.
static struct lh_error *side_add(struct side *side, const struct call_path *path, int64_t at,
                                 double bytes)
{
    bool is_frame = at >= 0 && at < path->stack->depth;
    struct neighbour fresh = {.function = is_frame ? path->functions[at] : 0};
    struct lh_map_entry *entry = lh_map_insert(&side->numbers, fresh.function);
    LH_TRY_ALLOC(entry && (entry->number || LH_PUSH(&side->scratch, &side->neighbours, fresh)));
    if (!entry->number)
        entry->number = side->neighbours.count;
    struct neighbour *neighbour = &side->neighbours.items[entry->number - 1];
    neighbour->bytes += bytes;
    neighbour->stacks++;
    if (is_frame && bytes > neighbour->heaviest_bytes) {
        neighbour->heaviest_bytes = bytes;
        neighbour->frame = &path->stack->frames[at];
    }
    return NULL;
}

static int by_bytes(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;
    return a->bytes != b->bytes ? LH_COMPARE(b->bytes, a->bytes)
                                : LH_COMPARE(a->function, b->function);
}

static struct lh_error *side_export(struct lh_arena *arena, struct side *side, double total_bytes,
                                    uint32_t limit, Lh__Neighbour ***exported, size_t *count)
{
    lh_sort(side->neighbours.items, side->neighbours.count, sizeof(struct neighbour), by_bytes);
    *count = limit ? LH_MIN(side->neighbours.count, limit) : side->neighbours.count;
    LH_TRY_ALLOC(*exported = LH_NEW(arena, Lh__Neighbour *, *count));
    for (size_t i = 0; i < *count; i++) {
        const struct neighbour *neighbour = &side->neighbours.items[i];
        Lh__Neighbour *copy = (*exported)[i] = lh_pb_new(arena, &lh__neighbour__descriptor);
        LH_TRY_ALLOC(copy);
        copy->live_bytes = whole(neighbour->bytes);
        copy->share = neighbour->bytes / total_bytes;
        copy->stacks = neighbour->stacks;
        if (!neighbour->frame)
            continue;
        Lh__Frame **frames;
        size_t depth;
        LH_TRY(frames_export(arena, &(struct lh_stack){.frames = neighbour->frame, .depth = 1},
                             &frames, &depth));
        copy->frame = frames[0];
    }
    return NULL;
}

/// A function that calls itself is one frame here, so that its neighbours are others.
static bool find_function(const struct call_path *path, uint64_t function, int64_t *callee,
                          int64_t *caller)
{
    int64_t at = 0, depth = path->stack->depth;
    while (at < depth && path->functions[at] != function)
        at++;
    *callee = at - 1;
    for (*caller = at; *caller < depth && path->functions[*caller] == function;)
        ++*caller;
    return at < depth;
}

struct lh_error *neighbours_list(struct lh_arena *arena, const struct lead *lead,
                                 const struct holdings *holdings, uint32_t limit,
                                 Lh__ShowReply *reply)
{
    const struct call_path *chief = lead_path(lead, 0);
    if (lead->finding->blame >= chief->stack->depth)
        return NULL;
    LH_AUTO(side_deinit) struct side callers = {0};
    LH_AUTO(side_deinit) struct side callees = {0};
    const struct catalog *catalog = &lead->inquiry->catalog;
    double *path_bytes = LH_NEW(&callers.scratch, double, catalog->paths.count);
    LH_TRY_ALLOC(path_bytes);
    for (size_t i = 0; i < holdings->rows.count; i++)
        path_bytes[holdings->rows.items[i].path - catalog->paths.items] +=
            (double)holdings->rows.items[i].at.row.live_bytes;

    double elsewhere_bytes = 0;
    for (size_t i = 0; i < catalog->paths.count; i++) {
        const struct call_path *path = &catalog->paths.items[i];
        int64_t callee, caller;
        if (path_bytes[i] <= 0)
            continue;
        if (!find_function(path, chief->functions[lead->finding->blame], &callee, &caller)) {
            elsewhere_bytes += path_bytes[i];
            continue;
        }
        LH_TRY(side_add(&callers, path, caller, path_bytes[i]));
        LH_TRY(side_add(&callees, path, callee, path_bytes[i]));
    }
    reply->elsewhere_bytes = whole(elsewhere_bytes);
    reply->callers_total = (int64_t)callers.neighbours.count;
    reply->callees_total = (int64_t)callees.neighbours.count;
    LH_TRY(side_export(arena, &callers, holdings->live_bytes, limit, &reply->callers,
                       &reply->n_callers));
    return side_export(arena, &callees, holdings->live_bytes, limit, &reply->callees,
                       &reply->n_callees);
}
