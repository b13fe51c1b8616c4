#include "agent/heap/glibc_caches.h"

#include "agent/heap/threads.h"
#include "agent/heap/words.h"

enum { CACHE_BINS = 64, SMALLEST_BLOCK_BYTES = 24, LINK_KEY_SHIFT = 12 };

/// Of struct tcache_perthread_struct, which is a block itself.
static const struct cache_layout {
    uint64_t block_bytes, lists_at;
    size_t count_bytes; // 0 where it counts vacancies instead
} cache_layouts[] = {
    {0x248, 64, 1},  // up to glibc 2.29
    {0x288, 128, 2}, // up to 2.41
    {0x2f8, 152, 0},
};

static struct block *block_of_size(const block_list *blocks, uint64_t start, uint64_t bytes)
{
    struct block *block = blocks_starting_at(blocks, start);
    return block && block->bytes == bytes ? block : NULL;
}

/// Empties each block of a list, which also ends one that loops. A link is to `offset` bytes before
/// a block. Since glibc 2.32 it is mixed with its own address.
static void empty_list(const struct core *core, const block_list *blocks, struct block *block,
                       uint64_t offset)
{
    while (block && block->bytes) {
        uint64_t bytes = block->bytes, link = core_word(core, block->start);
        uint64_t unmixed = link ^ block->start >> LINK_KEY_SHIFT;
        block->bytes = 0;
        block = block_of_size(blocks, unmixed + offset, bytes);
        if (!block)
            block = block_of_size(blocks, link + offset, bytes);
    }
}

/// False if it is some other block of this size. A thread may be stopped as it changes one bin.
static bool read_cache(const struct core *core, const block_list *blocks, uint64_t cache,
                       const struct cache_layout *layout, struct block *firsts[CACHE_BINS])
{
    size_t flaws = 0;
    bool has_any = false;
    for (size_t bin = 0; bin < CACHE_BINS; bin++) {
        uint64_t first = core_word(core, cache + layout->lists_at + bin * sizeof first), count = 0;
        core_copy(core, cache + bin * layout->count_bytes, &count, layout->count_bytes);
        firsts[bin] = block_of_size(blocks, first, SMALLEST_BLOCK_BYTES + bin * GLIBC_ALIGNMENT);
        if (layout->count_bytes && !count)
            firsts[bin] = NULL;
        flaws += !firsts[bin] && (first || count);
        has_any |= firsts[bin] != NULL;
    }
    return has_any && flaws <= 1;
}

/// False if no cache with chunks is there.
static bool empty_cache_at(const struct core *core, const block_list *blocks, uint64_t cache)
{
    for (size_t i = 0; i < LH_COUNT(cache_layouts); i++) {
        struct block *firsts[CACHE_BINS];
        if (!block_of_size(blocks, cache, cache_layouts[i].block_bytes) ||
            !read_cache(core, blocks, cache, &cache_layouts[i], firsts))
            continue;
        for (size_t bin = 0; bin < CACHE_BINS; bin++)
            empty_list(core, blocks, firsts[bin], 0);
        return true;
    }
    return false;
}

/// False if the thread has no cache with chunks.
static bool empty_cache_of(const struct core *core, const block_list *blocks,
                           const struct core_thread *thread, uint64_t tls_bytes)
{
    bool has_cache = false;
    struct word_walk walk = word_walk_of(core, thread_variables(core, thread, tls_bytes));
    for (struct words words; word_walk_next(&walk, &words);)
        for (size_t at = 0; at < words.count; at++)
            if (words_get(words, at) && words_get(words, at) % GLIBC_ALIGNMENT == 0)
                has_cache |= empty_cache_at(core, blocks, words_get(words, at));
    return has_cache;
}

struct lh_error *glibc_caches_take_out(const struct core *core, const struct glibc_arenas *arenas,
                                       block_list *blocks, bool *has_left_threads)
{
    for (size_t i = 0; i < arenas->fast_bins.count; i++) {
        uint64_t start = arenas->fast_bins.items[i] + GLIBC_CHUNK_HEAD_BYTES;
        empty_list(core, blocks, blocks_starting_at(blocks, start), GLIBC_CHUNK_HEAD_BYTES);
    }
    uint64_t tls_bytes = threads_tls_bytes(core);
    for (size_t i = 0; i < core->thread_count; i++)
        empty_cache_of(core, blocks, &core->threads[i], tls_bytes);
    // A thread that ends gives its cache back. One that a fork has left behind could not.
    LH_AUTO(areas_deinit) area_set records = {0};
    LH_AUTO(areas_deinit) area_set stacks = {0};
    LH_TRY(threads_find_finished(core, &records, &stacks));
    for (size_t i = 0; i < records.count; i++) {
        struct core_thread thread = {.thread_pointer = records.items[i].start};
        *has_left_threads |= empty_cache_of(core, blocks, &thread, tls_bytes);
    }
    size_t kept = 0;
    for (size_t i = 0; i < blocks->count; i++)
        if (blocks->items[i].bytes)
            blocks->items[kept++] = blocks->items[i];
    blocks->count = kept;
    return NULL;
}
