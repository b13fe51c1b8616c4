// An arena (struct malloc_state) is known by its last bin, which is never used and so points to
// itself, and by the ring that joins it to the others. The main one is in libc's data and grows by
// brk. Each other lies at the start of the first of its heaps, which are aligned mappings.
#include "agent/heap/glibc_arenas.h"

#include "agent/heap/words.h"
#include "base/text.h"

// From the start of an arena's bins.
enum {
    TOP_AT = -16,
    FAST_BINS_AT = -96,
    LAST_BIN_AT = 2016,
    NEXT_AT = 2048,
    SYSTEM_BYTES_AT = 2072,
    END_AT = 2088,
};
// From the start of an arena to its bins. glibc 2.43 has no fast bins.
enum { BINS_AT = 112, BINS_WITHOUT_FAST_AT = 24 };
// From the start of a heap (struct heap_info).
enum { OWNER_AT = 0, PREVIOUS_AT = 8, SIZE_AT = 16, LONGEST_HEAP_HEAD_BYTES = 64 };
// From the main heap's start in struct malloc_par.
enum { MAPPED_BYTES_AT = -16 };

enum { HEAP_ALIGNMENT = 64 * LH_MIB, MOST_HEAPS = 1 << 16 };

struct search {
    struct lh_arena *arena;
    const struct core *core;
    struct glibc_arenas *found;
    uint64_t bins_at;
    size_t steps_left;
};

bool glibc_is_libc(const struct core_module *module)
{
    const char *name = module ? lh_base_name(module->path) : "";
    return lh_text_starts_with(name, "libc.so") || lh_text_starts_with(name, "libc-2");
}

static uint64_t heap_of(uint64_t address)
{
    return address - address % HEAP_ALIGNMENT;
}

static uint64_t aligned(uint64_t address)
{
    return address + -address % GLIBC_ALIGNMENT;
}

static bool is_other_arena(const struct core *core, uint64_t address)
{
    return address && address % HEAP_ALIGNMENT <= LONGEST_HEAP_HEAD_BYTES &&
           core_word(core, heap_of(address) + OWNER_AT) == address;
}

/// Where the bins are in the main arena that would have them here; 0 if there is none.
static uint64_t main_bins_at(const struct core *core, uint64_t bins)
{
    uint64_t next = core_word(core, bins + NEXT_AT);
    static const uint64_t layouts[] = {BINS_AT, BINS_WITHOUT_FAST_AT};
    for (size_t i = 0; i < LH_COUNT(layouts); i++) {
        uint64_t last_bin = next + layouts[i] + LAST_BIN_AT;
        if (next == bins - layouts[i] ||
            (is_other_arena(core, next) &&
             core_word(core, last_bin) == last_bin - GLIBC_CHUNK_HEAD_BYTES))
            return layouts[i];
    }
    return 0;
}

static bool find_main_arena(struct search *search, const struct core_module *module)
{
    struct word_walk walk =
        word_walk_of(search->core, (struct span){module->data_start, module->data_end});
    for (struct words words; word_walk_next(&walk, &words);)
        for (size_t i = 0; i < words.count; i++) {
            uint64_t at = words.address + i * sizeof(uint64_t), bins = at - LAST_BIN_AT;
            if (words_get(words, i) != at - GLIBC_CHUNK_HEAD_BYTES ||
                !(search->bins_at = main_bins_at(search->core, bins)))
                continue;
            search->found->module = module;
            search->found->main_arena = (struct span){bins - search->bins_at, bins + END_AT};
            return true;
        }
    return false;
}

static struct lh_error *add_heap(struct search *search, struct glibc_heap heap)
{
    const struct core_region *region = core_region_at(search->core, heap.base);
    bool is_sound = region && !region->path && heap.first_chunk < heap.end &&
                    heap.base <= heap.first_chunk && core_region_at(search->core, heap.end - 1) &&
                    (!heap.top || (heap.top >= heap.first_chunk && heap.top < heap.end));
    search->found->is_incomplete |= !is_sound;
    LH_TRY_ALLOC(!is_sound || LH_PUSH(search->arena, &search->found->heaps, heap));
    return NULL;
}

static struct lh_error *add_main_heap(struct search *search, uint64_t bins)
{
    uint64_t top = core_word(search->core, bins + TOP_AT);
    uint64_t bytes = core_word(search->core, bins + SYSTEM_BYTES_AT);
    if (!bytes)
        return NULL;
    uint64_t end = top + (core_word(search->core, top + sizeof top) & ~(uint64_t)GLIBC_SIZE_FLAGS);
    uint64_t start = search->found->break_start = end - bytes;
    return add_heap(search, (struct glibc_heap){start, aligned(start), end, top});
}

static struct lh_error *add_other_heaps(struct search *search, uint64_t arena)
{
    const struct core *core = search->core;
    uint64_t bins = arena + search->bins_at, top = core_word(core, bins + TOP_AT);
    uint64_t base = heap_of(top);
    for (; search->steps_left && base == heap_of(base) && core_word(core, base + OWNER_AT) == arena;
         base = core_word(core, base + PREVIOUS_AT), top = 0) {
        search->steps_left--;
        bool is_first = base == heap_of(arena);
        uint64_t first_chunk = aligned(is_first ? bins + END_AT : base + arena % HEAP_ALIGNMENT);
        uint64_t bytes = core_word(core, base + SIZE_AT);
        uint64_t end = bytes <= HEAP_ALIGNMENT ? base + bytes : 0;
        LH_TRY(add_heap(search, (struct glibc_heap){base, first_chunk, end, top}));
        if (is_first)
            return NULL;
    }
    search->found->is_incomplete = true;
    return NULL;
}

static struct lh_error *add_fast_bins(struct search *search, uint64_t bins)
{
    for (size_t i = 0; search->bins_at == BINS_AT && i < GLIBC_FAST_BINS; i++) {
        uint64_t chunk = core_word(search->core, bins + FAST_BINS_AT + i * sizeof chunk);
        LH_TRY_ALLOC(!chunk || LH_PUSH(search->arena, &search->found->fast_bins, chunk));
    }
    return NULL;
}

static struct lh_error *follow_ring(struct search *search)
{
    uint64_t main_arena = search->found->main_arena.start, arena = main_arena;
    do {
        uint64_t bins = arena + search->bins_at;
        LH_TRY(arena == main_arena ? add_main_heap(search, bins) : add_other_heaps(search, arena));
        LH_TRY(add_fast_bins(search, bins));
        arena = core_word(search->core, bins + NEXT_AT);
    } while (search->steps_left && --search->steps_left && is_other_arena(search->core, arena) &&
             arena != main_arena);
    search->found->is_incomplete |= arena != main_arena;
    return NULL;
}

static int by_base(const void *a, const void *b)
{
    return LH_COMPARE(((const struct glibc_heap *)a)->base, ((const struct glibc_heap *)b)->base);
}

static void keep_heaps_apart(struct glibc_arenas *arenas)
{
    struct glibc_heap *all = arenas->heaps.items;
    lh_sort(all, arenas->heaps.count, sizeof *all, by_base);
    size_t kept = 0;
    for (size_t i = 0; i < arenas->heaps.count; i++)
        if (!kept || all[i].base >= all[kept - 1].end)
            all[kept++] = all[i];
    arenas->is_incomplete |= kept < arenas->heaps.count;
    arenas->heaps.count = kept;
}

struct lh_error *glibc_arenas_find(struct lh_arena *arena, const struct core *core,
                                   struct glibc_arenas *arenas)
{
    struct search search = {arena, core, arenas, .steps_left = MOST_HEAPS};
    // A static program has glibc inside it.
    for (int tries_program = 0; tries_program < 2; tries_program++)
        for (size_t i = 0; i < core->module_count; i++) {
            const struct core_module *module = &core->modules[i];
            if (!(tries_program ? module->is_program : glibc_is_libc(module)) ||
                !find_main_arena(&search, module))
                continue;
            LH_TRY(follow_ring(&search));
            keep_heaps_apart(arenas);
            return NULL;
        }
    return NULL;
}

bool glibc_has_mapped(const struct core *core, const struct glibc_arenas *arenas, uint64_t bytes)
{
    const struct core_module *module = arenas->module;
    struct word_walk walk = word_walk_of(core, (struct span){module->data_start, module->data_end});
    for (struct words words; arenas->break_start && word_walk_next(&walk, &words);)
        for (size_t i = 0; i < words.count; i++)
            if (words_get(words, i) == arenas->break_start &&
                core_word(core, words.address + i * sizeof bytes + MAPPED_BYTES_AT) == bytes)
                return true;
    return false;
}
