#include "server/analysis/identity/stack_index.h"

#include "base/hash.h"
#include "base/text.h"
#include "proto/rows.h"
#include "server/analysis/identity/sighting.h"

void stack_index_deinit(struct stack_index *index)
{
    lh_map_deinit(&index->snapshots);
    lh_map_deinit(&index->stacks);
    lh_map_deinit(&index->by_site);
    lh_map_deinit(&index->by_nameless_module);
    lh_map_deinit(&index->builds);
    lh_arena_deinit(&index->arena);
}

static struct lh_error *file_under(struct lh_arena *arena, struct lh_map *lists, uint64_t key,
                                   uint64_t id)
{
    struct lh_map_entry *entry = lh_map_insert(lists, key);
    LH_TRY_ALLOC(entry && (entry->pointer || (entry->pointer = LH_NEW(arena, stack_ids, 1))));
    stack_ids *ids = entry->pointer;
    LH_TRY_ALLOC((ids->count && ids->items[ids->count - 1] == id) || LH_PUSH(arena, ids, id));
    return NULL;
}

static struct lh_error *add_stack(struct stack_index *index, uint64_t id,
                                  const struct lh_stack *stack)
{
    LH_TRY_ALLOC(lh_map_insert(&index->stacks, id));
    LH_TRY_ALLOC(stack->depth || LH_PUSH(&index->arena, &index->frameless, id));
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct lh_frame *frame = &stack->frames[i];
        LH_TRY(frame->function ? file_under(&index->arena, &index->by_site,
                                            sighting_site_of_name(frame->function), id)
                               : file_under(&index->arena, &index->by_nameless_module,
                                            lh_hash_text(0, frame->module), id));
    }
    return NULL;
}

struct lh_error *stack_index_add(struct stack_index *index, const struct lh_fleet *fleet,
                                 const struct lh_snapshot *snapshot)
{
    if (lh_map_find(&index->snapshots, (uintptr_t)snapshot))
        return NULL;
    LH_EACH_ROW (at, snapshot)
        if (!lh_map_find(&index->stacks, at.row.stack))
            LH_TRY(add_stack(index, at.row.stack, lh_fleet_stack(fleet, at.row.stack)));
    LH_TRY_ALLOC(lh_map_insert(&index->snapshots, (uintptr_t)snapshot));
    return NULL;
}

struct lh_error *stack_index_find(const struct stack_index *index, uint64_t site,
                                  const char *module, struct lh_arena *arena, stack_ids *ids)
{
    const stack_ids *lists[] = {lh_map_get(&index->by_site, site),
                                lh_map_get(&index->by_nameless_module, lh_hash_text(0, module)),
                                &index->frameless};
    for (size_t i = 0; i < LH_COUNT(lists); i++)
        for (size_t j = 0; lists[i] && j < lists[i]->count; j++)
            LH_TRY_ALLOC(LH_PUSH(arena, ids, lists[i]->items[j]));
    return NULL;
}

static const char *build_of(const struct lh_fleet *fleet, const struct lh_snapshot *snapshot,
                            const char *module)
{
    LH_EACH_ROW (at, snapshot) {
        const struct lh_stack *stack = lh_fleet_stack(fleet, at.row.stack);
        for (uint32_t j = 0; j < stack->depth; j++)
            if (lh_text_equal(stack->frames[j].module, module))
                return stack->frames[j].module_id;
    }
    return NULL;
}

struct lh_error *stack_index_build(struct stack_index *index, const struct lh_fleet *fleet,
                                   const struct lh_snapshot *snapshot, const char *module,
                                   const char **build)
{
    uint64_t key = lh_hash_text(lh_hash_mix((uintptr_t)snapshot), module);
    const struct lh_map_entry *known = lh_map_find(&index->builds, key);
    *build = known ? known->pointer : build_of(fleet, snapshot, module);
    LH_TRY_ALLOC(lh_map_put(&index->builds, key, (void *)*build));
    return NULL;
}
