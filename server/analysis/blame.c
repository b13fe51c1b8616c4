#include "server/analysis/blame.h"

#include "base/hash.h"

enum {
    UNRELATED_CALLERS_OF_A_WRAPPER = 2,
    DEEPEST_WRAPPER = 4,  // further out, code with many callers is just popular
    ALLOCATOR_FRAMES = 4, // of jemalloc's own, at the start of each of its stacks
    NO_CHAIN = 0,         // whose callers are the innermost functions
};

void callers_deinit(struct callers *callers)
{
    lh_map_deinit(&callers->counts);
}

static bool begins_unnamed(const struct call_path *path)
{
    return path->own.first < path->own.end && !path->stack->frames[path->own.first].function;
}

struct lh_error *callers_add(struct callers *callers, const struct call_path *path)
{
    uint32_t depth = DEEPEST_WRAPPER + 1 + (begins_unnamed(path) ? ALLOCATOR_FRAMES : 0);
    uint32_t end = LH_MIN(path->own.end, path->own.first + depth);
    uint64_t chain = NO_CHAIN;
    LH_TRY_ALLOC(lh_map_insert(&callers->counts, chain));
    for (uint32_t i = path->own.first; i < end; i++) {
        uint64_t callee = chain;
        chain = lh_hash_add(callee, path->functions[i]);
        if (lh_map_find(&callers->counts, chain))
            continue;
        LH_TRY_ALLOC(lh_map_insert(&callers->counts, chain));
        lh_map_find(&callers->counts, callee)->number++;
    }
    return NULL;
}

struct lh_error *callers_add_all(struct callers *callers, const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->paths.count; i++)
        LH_TRY(callers_add(callers, &catalog->paths.items[i]));
    return NULL;
}

static uint64_t count_of(const struct callers *callers, uint64_t chain)
{
    const struct lh_map_entry *entry = lh_map_find(&callers->counts, chain);
    return entry ? entry->number : 0;
}

/// An allocator that is linked in and has no names shows itself so: every stack begins with the
/// same two frames.
static bool begins_in_an_allocator(const struct call_path *path, const struct callers *all)
{
    return begins_unnamed(path) && count_of(all, NO_CHAIN) == 1 &&
           count_of(all, lh_hash_add(NO_CHAIN, path->functions[path->own.first])) == 1;
}

uint32_t blame_frame(const struct call_path *path, const struct callers *all,
                     const struct callers *related)
{
    uint32_t blame = path->own.first;
    uint32_t inside = blame + (begins_in_an_allocator(path, all) ? ALLOCATOR_FRAMES : 0);
    uint64_t chain = NO_CHAIN;
    for (uint32_t i = blame; i + 1 < path->own.end && i < inside + DEEPEST_WRAPPER; i++) {
        chain = lh_hash_add(chain, path->functions[i]);
        uint64_t own_callers = related ? count_of(related, chain) : 1;
        uint64_t unrelated = count_of(all, chain) - own_callers;
        // Of a bug with many callers, a few will not have been sampled enough to be part of it.
        bool is_wrapper =
            unrelated >= UNRELATED_CALLERS_OF_A_WRAPPER && unrelated >= own_callers / 2;
        if (!is_wrapper && (i >= inside || path->stack->frames[i].function))
            break;
        if (is_wrapper && !frame_is_plumbing(&path->stack->frames[i + 1]))
            blame = i + 1;
    }
    return blame;
}
