// The calls that only some allocators have: C23's sized frees, mallocx, tc_malloc, mi_malloc and
// their kin.
//
// Programs find out which allocator they have by a weak reference to one of these names, or by
// dlsym. So the probe exports none of them, and redirects those that turn out to be defined.
//
// All their arguments are words in registers, so one signature serves for all of them.
#include "agent/probe/allocator_calls.h"
#include "agent/probe/blocks.h"
#include "agent/probe/hooks.h"
#include "agent/probe/redirect.h"
#include "agent/probe/sampler.h"
#include "agent/probe/tracker.h"

typedef uintptr_t word;
typedef word call_fn(word, word, word, word, word, word);

struct call {
    call_fn *original;
    word a, b, c, d, e, f;
};

#define AS_NUMBER(name, behaviour) CALL_##name,
enum call_number { ALLOCATOR_CALLS(AS_NUMBER) CALL_COUNT };

static call_fn *originals[CALL_COUNT];

/// The start of mimalloc's mi_heap_area_t.
struct mimalloc_area {
    word blocks;
    size_t reserved_bytes;
};

typedef bool mimalloc_visitor(word heap, const struct mimalloc_area *, void *, size_t, void *);

static struct {
    word (*mi_heap_get_backing)(void);
    bool (*mi_heap_visit_blocks)(word heap, bool of_each_block, mimalloc_visitor *, void *);
} next;

static inline word forward(struct call call)
{
    return call.original(call.a, call.b, call.c, call.d, call.e, call.f);
}

/// An overflow must not pass for a size of zero.
static inline size_t product(size_t count, size_t bytes)
{
    size_t total;
    return __builtin_mul_overflow(count, bytes, &total) ? SIZE_MAX : total;
}

static PROBE_OUT_OF_LINE void sample(word block, size_t bytes)
{
    SAMPLER_ALLOCATE(bytes, (void *)block);
}

/// The allocator is known already, so unlike malloc's hook these can count a block afterwards.
static inline word note_birth(word block, size_t bytes)
{
    if (block && sampler_is_due(bytes))
        sample(block, bytes);
    return block;
}

static inline void note_free(word block, struct freed_block *freed)
{
    if (blocks_may_hold((void *)block))
        tracker_note_free((void *)block, freed);
}

static inline word allocates(struct call call, size_t bytes)
{
    return note_birth(forward(call), bytes);
}

static inline word allocates_into_first(struct call call, size_t bytes)
{
    word error = forward(call);
    if (!(int)error)
        note_birth(*(word *)call.a, bytes);
    return error;
}

static inline word frees(struct call call)
{
    note_free(call.a, NULL);
    return forward(call);
}

static inline word resizes(struct call call, word old, size_t bytes)
{
    struct freed_block freed = {0};
    note_free(old, &freed);
    word block = forward(call);
    // With a size of zero, NULL means that it was freed.
    tracker_settle_free((void *)old, &freed, !block && bytes);
    return note_birth(block, bytes);
}

static inline word resizes_or_frees(struct call call, word old, size_t bytes)
{
    struct freed_block freed = {0};
    note_free(old, &freed);
    tracker_settle_free((void *)old, &freed, false);
    return allocates(call, bytes);
}

static word resizes_into_first(struct call call, size_t bytes)
{
    if (!call.a)
        return forward(call);
    word old = *(word *)call.a;
    struct freed_block freed = {0};
    note_free(old, &freed);
    word error = allocates_into_first(call, bytes);
    tracker_settle_free((void *)old, &freed, (int)error);
    return error;
}

static word resizes_in_place(struct call call)
{
    word block = forward(call);
    note_free(block, NULL);
    return note_birth(block, call.b);
}

/// xallocx(block, size, extra) gives the usable size, which is less than `size` if it failed.
static word resizes_in_place_with_extra(struct call call)
{
    size_t usable_bytes = forward(call);
    if (usable_bytes >= call.b) {
        note_free(call.a, NULL);
        note_birth(call.a, call.b + LH_MIN(call.c, usable_bytes - call.b));
    }
    return usable_bytes;
}

/// Of characters that are one byte wide or two, with the zero at the end.
static size_t text_bytes(word text, size_t width)
{
    size_t bytes = 0;
    for (const char *at = (const char *)text; at[bytes] || at[bytes + width - 1];)
        bytes += width;
    return bytes + width;
}

/// A result in the caller's own `buffer` is no block.
static word copies_text(struct call call, size_t width, word buffer)
{
    word text = forward(call);
    return text && text != buffer ? note_birth(text, text_bytes(text, width)) : text;
}

static word copies_text_into_first(struct call call)
{
    word error = forward(call), text = (int)error ? 0 : *(word *)call.a;
    if (text)
        note_birth(text, text_bytes(text, 1));
    return error;
}

static bool free_area(word heap, const struct mimalloc_area *area, void *block, size_t bytes,
                      void *context)
{
    (void)heap, (void)block, (void)bytes, (void)context;
    tracker_note_free_of_all((struct address_range){area->blocks, area->reserved_bytes});
    return true;
}

/// By areas, because an aligned block does not start where the heap's own block does. Destroying a
/// thread's backing heap frees nothing.
static word destroys_mimalloc_heap(struct call call)
{
    if (call.a && next.mi_heap_get_backing && next.mi_heap_visit_blocks &&
        call.a != next.mi_heap_get_backing())
        next.mi_heap_visit_blocks(call.a, false, free_area, NULL);
    return forward(call);
}

#define DEFINE(name, behaviour)                                                                    \
    static word hook_##name(word a, word b, word c, word d, word e, word f)                        \
    {                                                                                              \
        struct call call = {originals[CALL_##name], a, b, c, d, e, f};                             \
        return behaviour;                                                                          \
    }
ALLOCATOR_CALLS(DEFINE)

/// Code, not a table of pointers, which every process would have to relocate.
static struct route route_of(enum call_number number)
{
#define AS_CASE(call, behaviour)                                                                   \
    case CALL_##call:                                                                              \
        return (struct route){.name = #call, .to = (word)hook_##call};
    switch (number) {
        ALLOCATOR_CALLS(AS_CASE)
    default:
        return (struct route){0};
    }
}

/// Nothing for an allocator that is part of the program, whose calls to it pass no hook, or that is
/// preloaded ahead of the probe and so gets the calls to free.
static struct symbol find_behind_probe(const char *name)
{
    struct symbol found = symbols_find_next(name);
    return found.address && symbols_find_first(name).module == found.module ? found
                                                                            : (struct symbol){0};
}

static PROBE_RARE void redirect_family(enum call_number first, enum call_number end)
{
    struct symbol allocator = find_behind_probe(route_of(first).name);
    if (!allocator.address)
        return;
    hooks_ignore_mappings_by(allocator);
    if (first == CALL_mi_malloc) {
        HOOKS_RESOLVE(mi_heap_get_backing);
        HOOKS_RESOLVE(mi_heap_visit_blocks);
    }
    struct route room[CALL_COUNT];
    struct routes routes = {.items = room};
    for (enum call_number number = first; number < end; number++) {
        struct route route = route_of(number);
        struct symbol found = find_behind_probe(route.name);
        if (found.module != allocator.module)
            continue;
        originals[number] = (call_fn *)found.address;
        route.module = found.module;
        route.from = found.address;
        room[routes.count++] = route;
    }
    redirect_unexported(routes);
}

void hooks_redirect_allocators(void)
{
    hooks_ignore_mappings_by(symbols_find_next("malloc"));
    redirect_family(CALL_free_sized, CALL_cfree);
    redirect_family(CALL_cfree, CALL_mallocx);
    redirect_family(CALL_mallocx, CALL_tc_malloc);
    redirect_family(CALL_tc_malloc, CALL_mi_malloc);
    redirect_family(CALL_mi_malloc, CALL_COUNT);
}
