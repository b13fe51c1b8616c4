// A chunk's size leads to the next one, which has a flag for whether this one is in use. Those in
// fast bins and threads' caches keep that flag, so their lists are followed afterwards. Large
// chunks are mappings of their own, which no list has.
#include "agent/heap/glibc_chunks.h"

#include "agent/heap/glibc_caches.h"
#include "agent/heap/words.h"

enum { PREVIOUS_IS_USED = 1, IS_MAPPED = 2 };
enum { SMALLEST_CHUNK_BYTES = 32, SIZE_AT = 8 };

void glibc_chunks_deinit(struct glibc_chunks *chunks)
{
    blocks_deinit(&chunks->blocks);
    areas_deinit(&chunks->understood);
}

/// An older heap ends with a head of no size, which may follow one that is too small to use.
static bool ends_heap(const struct glibc_heap *heap, uint64_t chunk, uint64_t bytes)
{
    if (heap->top)
        return chunk == heap->top;
    return bytes < SMALLEST_CHUNK_BYTES && heap->end - chunk <= SMALLEST_CHUNK_BYTES;
}

static struct lh_error *walk_heap(const struct core *core, const struct glibc_heap *heap,
                                  struct glibc_chunks *chunks)
{
    uint64_t chunk = heap->first_chunk, head = core_word(core, chunk + SIZE_AT), last_chunk = chunk;
    uint64_t limit = heap->top ? heap->top : heap->end - GLIBC_CHUNK_HEAD_BYTES;
    size_t count_before_last = chunks->blocks.count;
    for (;;) {
        uint64_t bytes = head & ~(uint64_t)GLIBC_SIZE_FLAGS;
        if (ends_heap(heap, chunk, bytes))
            return areas_add(&chunks->understood, (struct span){heap->base, heap->end});
        if (bytes < SMALLEST_CHUNK_BYTES || bytes % GLIBC_ALIGNMENT || head & IS_MAPPED ||
            chunk > limit || bytes > limit - chunk)
            break;
        head = core_word(core, chunk + bytes + SIZE_AT);
        count_before_last = chunks->blocks.count;
        // A block in use also has the first word of the next head.
        struct block block = {chunk + GLIBC_CHUNK_HEAD_BYTES, bytes - SIZE_AT, 0};
        LH_TRY_ALLOC(!(head & PREVIOUS_IS_USED) || LH_PUSH(NULL, &chunks->blocks, block));
        last_chunk = chunk;
        chunk += bytes;
    }
    // Whether the last sound chunk is in use was read from the head that makes no sense.
    chunks->blocks.count = count_before_last;
    chunks->unread_bytes += heap->end - last_chunk;
    return areas_add(&chunks->understood, (struct span){heap->base, last_chunk + SIZE_AT});
}

/// Its size, or 0 if no mapped chunk begins at this page.
static uint64_t mapped_chunk_bytes(const struct core *core, uint64_t page, uint64_t limit)
{
    uint64_t bytes = core_word(core, page + SIZE_AT) - IS_MAPPED;
    return bytes % CORE_PAGE_BYTES == 0 && bytes <= limit - page && !core_word(core, page) ? bytes
                                                                                           : 0;
}

static struct lh_error *find_mapped_in(const struct core *core, struct span area, area_set *mapped)
{
    struct word_walk walk = word_walk_of(core, area);
    uint64_t page = 0;
    for (struct words words; word_walk_next(&walk, &words);) {
        page = LH_MAX(page, words.address + -words.address % CORE_PAGE_BYTES);
        while (page >= words.address && page < words.address + words.count * sizeof page) {
            uint64_t bytes = mapped_chunk_bytes(core, page, area.end);
            LH_TRY(areas_add(mapped, (struct span){page, page + bytes}));
            page += bytes ? bytes : CORE_PAGE_BYTES;
        }
    }
    return NULL;
}

/// The kernel shows neighbouring mappings as one, and mprotect or madvise may split a chunk's.
static struct lh_error *find_mapped(const struct core *core, const struct glibc_arenas *arenas,
                                    const area_set *foreign, area_set *mapped)
{
    LH_AUTO(areas_deinit) area_set anonymous = {0};
    LH_AUTO(areas_deinit) area_set taken = {0};
    LH_AUTO(areas_deinit) area_set candidates = {0};
    LH_TRY(areas_add_all(&taken, foreign));
    for (size_t i = 0; i < arenas->heaps.count; i++)
        LH_TRY(areas_add(&taken,
                         (struct span){arenas->heaps.items[i].base, arenas->heaps.items[i].end}));
    for (size_t i = 0; i < core->module_count; i++)
        LH_TRY(areas_add(&taken, (struct span){core->modules[i].start, core->modules[i].end}));
    for (size_t i = 0; i < core->region_count; i++)
        if (!core->regions[i].path)
            LH_TRY(
                areas_add(&anonymous, (struct span){core->regions[i].start, core->regions[i].end}));
    areas_seal(&taken);
    areas_seal(&anonymous);
    for (size_t i = 0; i < anonymous.count; i++)
        LH_TRY(areas_add_rest(&candidates, anonymous.items[i], &taken));
    for (size_t i = 0; i < candidates.count; i++)
        LH_TRY(find_mapped_in(core, candidates.items[i], mapped));
    return NULL;
}

/// Other data may look like a chunk's head, and what that points to must not pass for lost. So
/// unless they add up to glibc's own count, they stay memory that cannot be interpreted.
static struct lh_error *add_mapped(const struct core *core, const struct glibc_arenas *arenas,
                                   const area_set *foreign, struct glibc_chunks *chunks)
{
    LH_AUTO(areas_deinit) area_set mapped = {0};
    LH_TRY(find_mapped(core, arenas, foreign, &mapped));
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < mapped.count; i++)
        total_bytes += mapped.items[i].end - mapped.items[i].start;
    if (!glibc_has_mapped(core, arenas, total_bytes)) {
        chunks->unsure_bytes = total_bytes;
        return NULL;
    }
    for (size_t i = 0; i < mapped.count; i++) {
        uint64_t start = mapped.items[i].start + GLIBC_CHUNK_HEAD_BYTES;
        LH_TRY_ALLOC(
            LH_PUSH(NULL, &chunks->blocks, (struct block){start, mapped.items[i].end - start, 0}));
    }
    return areas_add_all(&chunks->understood, &mapped);
}

struct lh_error *glibc_chunks_list(const struct core *core, const struct glibc_arenas *arenas,
                                   const area_set *foreign, struct glibc_chunks *chunks)
{
    for (size_t i = 0; i < arenas->heaps.count; i++)
        LH_TRY(walk_heap(core, &arenas->heaps.items[i], chunks));
    LH_TRY(glibc_caches_take_out(core, arenas, &chunks->blocks, &chunks->has_left_threads));
    LH_TRY(add_mapped(core, arenas, foreign, chunks));
    // Its pointers are to free chunks' heads, which overlap the blocks before them.
    LH_TRY(areas_add(&chunks->understood, arenas->main_arena));
    blocks_sort(&chunks->blocks);
    areas_seal(&chunks->understood);
    return NULL;
}
