#include "agent/heap/stdio_buffers.h"

#include "agent/heap/glibc_arenas.h"
#include "agent/heap/words.h"

// In a FILE, whose layout is part of glibc's ABI.
enum { BUFFER_AT = 56, BUFFER_END_AT = 64, CHAIN_AT = 104 };
enum { MAGIC = 0xfbad, MAGIC_SHIFT = 16, HAS_USERS_BUFFER = 1 };

static struct lh_error *follow_chain(const struct core *core, const struct block_finder *finder,
                                     uint64_t stream, struct lh_map *seen, struct lh_map *buffers)
{
    for (uint32_t flags; (flags = (uint32_t)core_word(core, stream)) >> MAGIC_SHIFT == MAGIC &&
                         !lh_map_find(seen, stream);
         stream = core_word(core, stream + CHAIN_AT)) {
        LH_TRY_ALLOC(lh_map_insert(seen, stream));
        uint64_t start = core_word(core, stream + BUFFER_AT);
        uint64_t bytes = core_word(core, stream + BUFFER_END_AT) - start;
        uint32_t index = block_finder_target(finder, start);
        if (index != GRAPH_NONE && !(flags & HAS_USERS_BUFFER) &&
            finder->blocks[index].start == start &&
            finder->blocks[index].bytes - bytes < (uint64_t)2 * GLIBC_ALIGNMENT)
            LH_TRY_ALLOC(lh_map_insert(buffers, index));
    }
    return NULL;
}

struct lh_error *stdio_buffers_find(const struct core *core, const struct block_finder *finder,
                                    struct lh_map *buffers)
{
    LH_AUTO(lh_map_deinit) struct lh_map seen = {0};
    for (const struct core_module *module = core->modules;
         module < core->modules + core->module_count; module++) {
        struct word_walk walk =
            word_walk_of(core, (struct span){module->data_start, module->data_end});
        for (struct words words; glibc_is_libc(module) && word_walk_next(&walk, &words);)
            for (size_t i = 0; i < words.count; i++)
                LH_TRY(follow_chain(core, finder, words_get(words, i), &seen, buffers));
    }
    return NULL;
}
