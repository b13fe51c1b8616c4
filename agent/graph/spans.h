// Keeps lists of spans of roots short, with no loss of bytes.
#pragma once

#include "agent/graph/holdings.h"

struct root_span {
    uint32_t first_root, last_root;
    uint64_t bytes;
};

/// For qsort: by a coarse class of their width, and then by their roots.
int span_compare_places(const void *a, const void *b);

/// For qsort: heaviest first.
int span_compare_bytes(const void *a, const void *b);

enum { SPANS_MOST = 512 };

/// If there are more than `most`, which is at most SPANS_MOST, joins light neighbours into their
/// hulls, and returns how many are left. They must be in the order of their places, and stay so.
///
/// Spans of different families or classes of width are never joined, which may leave more than
/// `most`. Nor are those that outweigh all but a quarter of `most`.
size_t spans_bound(const struct graph_root *roots, struct root_span *spans, size_t count,
                   size_t most);

/// With no path. NULL if there is no memory.
LH_MUST_USE Lh__Holdings__Span *span_to_pb(struct lh_arena *arena, struct root_span span);
