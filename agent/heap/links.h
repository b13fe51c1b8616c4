// The graph of a heap: an edge for each word of a root or a block that points into a block.
#pragma once

#include "agent/heap/roots.h"

struct root_node {
    const struct root_source *source;
    uint64_t address; // of a global
};

/// Zeroed, it is empty. Block i is node `roots.count + i`.
struct links {
    LH_VECTOR(struct root_node) roots;
    LH_VECTOR(uint32_t) first_edges, targets;
};

void links_deinit(struct links *links);

LH_MUST_USE struct lh_error *links_find(const struct core *core, const struct roots *roots,
                                        const block_list *blocks, const struct block_finder *finder,
                                        struct links *links);
