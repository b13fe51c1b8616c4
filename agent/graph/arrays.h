// Arrays with an entry for each node or edge. They are read at random, so large ones ask for huge
// pages. Each call returns NULL if there is no memory.
#pragma once

#include "agent/graph/graph.h"

LH_MUST_USE void *array_unset(struct lh_arena *arena, size_t count, size_t size);
#define ARRAY_UNSET(arena, type, count) ((type *)array_unset(arena, count, sizeof(type)))

LH_MUST_USE void *array_of_zeros(struct lh_arena *arena, size_t count, size_t size);
#define ARRAY_OF_ZEROS(arena, type, count) ((type *)array_of_zeros(arena, count, sizeof(type)))

/// Each is GRAPH_NONE.
LH_MUST_USE uint32_t *array_of_nones(struct lh_arena *arena, size_t count);
