// The memory of a core that may hold blocks without being one. What cannot be interpreted is a root
// too, of the last rank, so that nothing which it points to is called lost.
#pragma once

#include "agent/heap/inventory.h"

/// One root; or, for a module's data, one for each word that points to a block.
struct root_source {
    Lh__HeapRoot__Kind kind;
    const struct core_module *module;
    const struct core_thread *thread;
    uint32_t group;                 // of the stack that made a mapping, or GRAPH_NONE
    size_t first_area, end_area;    // among the roots' areas
    struct lh_bytes other_words[2]; // that have no address
};

/// Zeroed, it is empty.
struct roots {
    LH_VECTOR(struct root_source) sources; // in the order of their ranks
    area_set areas;                        // not sealed
};

void roots_deinit(struct roots *roots);

/// Paths begin at the lowest rank that they can, as it says most about the program.
uint32_t root_rank(Lh__HeapRoot__Kind kind);

LH_MUST_USE struct lh_error *roots_find(const struct core *core, const struct samples *samples,
                                        const struct inventory *inventory,
                                        const struct block_finder *finder, struct roots *roots);
