#include "agent/managed/allocators.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"

enum { MOST_CALLEES = 16 }; // that are kept inside the blamed frame

/// The innermost frame of the first of these that a stack has takes the blame.
enum author { PROGRAM, FRAMEWORK, PLUMBING, NAMELESS };

/// What allocates only on its caller's behalf.
static const char *const plumbing[] = {
    "System.Activator.",  "System.Array.",  "System.Buffers.", "System.Collections.",
    "System.Delegate.",   "System.GC.",     "System.Linq.",    "System.MulticastDelegate.",
    "System.Object.",     "System.Runtime", "System.String.",  "System.Text.StringBuilder.",
    "System.Reflection.", "dynamicClass.",
};
static const char *const framework[] = {"System.", "Microsoft.", "Internal.", "Interop.",
                                        "Interop+"};

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lh_text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

static enum author author_of(const char *method)
{
    return !method                                                   ? NAMELESS
           : starts_with_any(method, plumbing, LH_COUNT(plumbing))   ? PLUMBING
           : starts_with_any(method, framework, LH_COUNT(framework)) ? FRAMEWORK
                                                                     : PROGRAM;
}

static size_t find_blame(const struct ticks *ticks, const struct tick_site *site)
{
    size_t blame = 0;
    enum author best = NAMELESS;
    for (size_t i = 0; i < site->depth && best != PROGRAM; i++) {
        enum author author = author_of(ticks_method_at(ticks, site->addresses[i]));
        if (author < best) {
            best = author;
            blame = i;
        }
    }
    return blame;
}

static struct lh_error *add_frames(struct lh_arena *arena, const struct ticks *ticks,
                                   const struct tick_site *site, size_t blame,
                                   Lh__Allocator *allocator)
{
    size_t first = blame - LH_MIN(blame, (size_t)MOST_CALLEES);
    size_t end = LH_MIN(site->depth, first + LH_ALLOCATIONS_MOST_FRAMES);
    allocator->blame = (uint32_t)(blame - first);
    allocator->cut = end < site->depth || end == TICKS_MOST_DEPTH;
    for (size_t i = first; i < end; i++) {
        Lh__Frame *frame = lh_pb_new(arena, &lh__frame__descriptor);
        LH_TRY_ALLOC(frame && LH_PB_ADD(arena, allocator, frames, frame));
        if (!(frame->function = ticks_method_at(ticks, site->addresses[i])))
            LH_TRY_ALLOC(frame->offset = lh_arena_printf(arena, "0x%" PRIx64, site->addresses[i]));
    }
    return NULL;
}

struct listing {
    struct lh_arena *arena;
    const struct ticks *ticks;
    struct lh_map *types, *allocators; // by the hashes of their names
    Lh__Allocations *allocations;
};

static struct lh_error *add_site(const struct listing *listing, const struct tick_site *site)
{
    struct lh_arena *arena = listing->arena;
    uint64_t key = lh_hash_text(0, site->type);
    Lh__TypeAllocations *type = lh_map_get(listing->types, key);
    if (!type) {
        LH_TRY_ALLOC((type = lh_pb_new(arena, &lh__type_allocations__descriptor)) &&
                     lh_map_put(listing->types, key, type) &&
                     LH_PB_ADD(arena, listing->allocations, types, type));
        type->type = site->type;
    }
    type->allocated_bytes += site->bytes;
    if (!site->depth)
        return NULL;
    size_t blame = find_blame(listing->ticks, site);
    key = lh_hash_text(key, ticks_method_at(listing->ticks, site->addresses[blame]));
    Lh__Allocator *allocator = lh_map_get(listing->allocators, key);
    if (!allocator) {
        LH_TRY_ALLOC((allocator = lh_pb_new(arena, &lh__allocator__descriptor)) &&
                     lh_map_put(listing->allocators, key, allocator) &&
                     LH_PB_ADD(arena, type, allocators, allocator));
        LH_TRY(add_frames(arena, listing->ticks, site, blame, allocator));
    }
    allocator->allocated_bytes += site->bytes;
    allocator->ticks += site->ticks;
    return NULL;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct tick_site *a = left, *b = right;
    return LH_COMPARE(b->bytes, a->bytes);
}

struct lh_error *allocators_list(struct lh_arena *arena, const struct ticks *ticks,
                                 Lh__Allocations *allocations)
{
    size_t count = ticks->sites.count;
    if (!count)
        return NULL;
    struct tick_site *sites = lh_arena_copy(arena, ticks->sites.items, count * sizeof *sites);
    LH_TRY_ALLOC(sites);
    lh_sort(sites, count, sizeof *sites, heaviest_first);
    LH_AUTO(lh_map_deinit) struct lh_map types = {0};
    LH_AUTO(lh_map_deinit) struct lh_map allocators = {0};
    struct listing listing = {arena, ticks, &types, &allocators, allocations};
    for (size_t i = 0; i < count; i++)
        LH_TRY(add_site(&listing, &sites[i]));
    lh_allocations_rank(allocations, LH_ALLOCATIONS_MOST_TYPES);
    return NULL;
}
