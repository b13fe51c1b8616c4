// Finds the object at an address, at four bytes for each object. Pure.
#pragma once

#include "agent/graph/graph.h"
#include "agent/managed/gc_dump.h"

struct address_index {
    const struct gc_dump *dump;
    uint32_t *order;  // the objects, by address
    uint64_t *fences; // every so many of their addresses, which stay in the cache
};

LH_MUST_USE struct lh_error *address_index_make(struct lh_arena *arena, const struct gc_dump *dump,
                                                struct address_index *index);

/// The object that begins at or holds the address; GRAPH_NONE if the dump has none.
uint32_t address_index_find(const struct address_index *index, uint64_t address);
