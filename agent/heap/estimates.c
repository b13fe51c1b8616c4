#include "agent/heap/estimates.h"

#include <math.h>

#include "base/map.h"

struct stratum {
    double listed, estimated; // blocks
};

struct lh_error *estimates_cap(struct inventory *inventory)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_AUTO(lh_map_deinit) struct lh_map strata = {0};
    const struct block *blocks = inventory->blocks.items;
    struct graph_member *members = inventory->members.items;
    for (size_t i = 0; i < inventory->members.count; i++) {
        struct lh_map_entry *entry =
            lh_map_insert(&strata, block_like_bytes(blocks[members[i].node]));
        LH_TRY_ALLOC(entry &&
                     (entry->pointer || (entry->pointer = LH_NEW(&scratch, struct stratum, 1))));
        ((struct stratum *)entry->pointer)->estimated += members[i].count;
    }
    for (size_t i = 0; i < inventory->blocks.count; i++) {
        struct stratum *stratum = lh_map_get(&strata, block_like_bytes(blocks[i]));
        if (stratum)
            stratum->listed++;
    }
    for (size_t i = 0; i < inventory->members.count; i++) {
        struct block block = blocks[members[i].node];
        const struct stratum *stratum = lh_map_get(&strata, block_like_bytes(block));
        double count = LH_MAX(members[i].count * stratum->listed / stratum->estimated, 1);
        if (count < members[i].count) {
            members[i].bytes =
                (uint64_t)llround((double)members[i].bytes * count / members[i].count);
            members[i].count = count;
        }
    }
    return NULL;
}
