#include "server/analysis/identity/renaming.h"

#include <stdlib.h>

#include "base/text.h"
#include "server/analysis/frames.h"

struct address {
    const char *module;
    uint64_t offset;
};

struct chain {
    LH_VECTOR(struct address) addresses;
    size_t blamed; // among them
    size_t facts;  // names and lines
};

static struct lh_error *chain_of(struct lh_arena *arena, const Lh__Finding *finding,
                                 struct chain *chain)
{
    for (size_t i = 0; i < finding->n_frames; i++) {
        const Lh__Frame *frame = finding->frames[i];
        chain->facts += (frame->function != NULL) + (frame->line != 0);
        if (i == finding->blame)
            chain->blamed = chain->addresses.count;
        struct address address = {frame->module,
                                  frame->offset ? strtoull(frame->offset, NULL, 16) : 0};
        LH_TRY_ALLOC(frame->inlined || LH_PUSH(arena, &chain->addresses, address));
    }
    return NULL;
}

/// `*blame` is the outermost frame at the blamed address, which is the one that a symbol names.
static bool says_more(const struct lh_stack *stack, const struct chain *chain, uint32_t *blame)
{
    size_t count = 0, facts = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct lh_frame *frame = &stack->frames[i];
        if (count == chain->addresses.count ||
            frame->offset != chain->addresses.items[count].offset ||
            !lh_text_equal(frame->module, chain->addresses.items[count].module))
            return false;
        facts += (frame->function != NULL) + (frame->line != 0);
        if (count == chain->blamed)
            *blame = i;
        count += !frame->inlined;
    }
    return count == chain->addresses.count && facts > chain->facts;
}

struct lh_error *finding_renamed(struct lh_arena *arena, const struct lh_fleet *fleet,
                                 const Lh__Finding *finding, const Lh__Finding **renamed)
{
    *renamed = NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct chain chain = {0};
    LH_TRY(chain_of(&scratch, finding, &chain));
    // Frames that a file named, or generated code, have no addresses to go by.
    bool has_address = false;
    for (size_t i = 0; i < chain.addresses.count; i++)
        has_address |= chain.addresses.items[i].offset != 0;
    size_t cursor = 0;
    for (struct lh_map_entry *entry;
         has_address && (entry = lh_map_next(&fleet->stacks, &cursor));) {
        uint32_t blame = 0;
        if (!entry->pointer || !says_more(entry->pointer, &chain, &blame))
            continue;
        Lh__Finding *copy = lh_arena_copy(arena, finding, sizeof *finding);
        LH_TRY_ALLOC(*renamed = copy);
        copy->blame = blame;
        return frames_export(arena, entry->pointer, &copy->frames, &copy->n_frames);
    }
    return NULL;
}
