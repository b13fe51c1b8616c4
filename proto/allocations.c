#include "proto/allocations.h"

#include "base/text.h"

Lh__TypeAllocations *lh_allocations_find(const Lh__Allocations *all, const char *type)
{
    for (size_t i = 0; all && i < all->n_types; i++)
        if (lh_text_equal(all->types[i]->type, type))
            return all->types[i];
    return NULL;
}

const char *lh_finding_type(const Lh__Finding *finding)
{
    return finding->kind == LH__KIND__MANAGED && finding->n_frames ? finding->frames[0]->function
                                                                   : NULL;
}

const char *lh_allocator_method(const Lh__Allocator *allocator)
{
    return allocator->blame < allocator->n_frames ? allocator->frames[allocator->blame]->function
                                                  : NULL;
}

static int compare_types(const void *left, const void *right)
{
    const Lh__TypeAllocations *a = *(Lh__TypeAllocations *const *)left;
    const Lh__TypeAllocations *b = *(Lh__TypeAllocations *const *)right;
    int order = LH_COMPARE(b->allocated_bytes, a->allocated_bytes);
    return order ? order : strcmp(a->type, b->type);
}

static int compare_allocators(const void *left, const void *right)
{
    const Lh__Allocator *a = *(Lh__Allocator *const *)left, *b = *(Lh__Allocator *const *)right;
    int order = LH_COMPARE(b->allocated_bytes, a->allocated_bytes);
    return order ? order : lh_text_compare(lh_allocator_method(a), lh_allocator_method(b));
}

void lh_allocations_rank(Lh__Allocations *all, size_t most_types)
{
    lh_sort((void *)all->types, all->n_types, sizeof(void *), compare_types);
    all->n_types = LH_MIN(all->n_types, most_types);
    for (size_t i = 0; i < all->n_types; i++) {
        Lh__TypeAllocations *type = all->types[i];
        lh_sort((void *)type->allocators, type->n_allocators, sizeof(void *), compare_allocators);
        type->n_allocators = LH_MIN(type->n_allocators, (size_t)LH_ALLOCATIONS_MOST_METHODS);
    }
}

Lh__Allocations *lh_allocations_of(struct lh_arena *arena, const Lh__Allocations *all,
                                   Lh__Finding *const *findings, size_t count)
{
    Lh__Allocations *chosen = lh_pb_new(arena, &lh__allocations__descriptor);
    if (!chosen)
        return NULL;
    chosen->recorded_ms = all->recorded_ms;
    chosen->lost_events = all->lost_events;
    for (size_t i = 0; i < count; i++) {
        Lh__TypeAllocations *type = lh_allocations_find(all, lh_finding_type(findings[i]));
        if (type && findings[i]->verdict != LH__VERDICT__LEVEL &&
            !LH_PB_ADD(arena, chosen, types, type))
            return NULL;
    }
    return chosen;
}
