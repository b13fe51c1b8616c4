#include "agent/graph/spans.h"

/// The light spans are cut into about so many hulls. One hull would do for an array, but the one at
/// each of its ends may take in another variable, and is then of use to neither.
enum { MOST_PIECES = 64 };

/// A wide span would make the hull of narrow ones too wide to lie within their variable.
static int width_class(const struct root_span *span)
{
    uint32_t width = span->last_root - span->first_root;
    return width ? 1 + (31 - __builtin_clz(width)) / 2 : 0;
}

static int compare_roots(const struct root_span *a, const struct root_span *b)
{
    return LH_COMPARE(a->first_root, b->first_root) ?: LH_COMPARE(a->last_root, b->last_root);
}

int span_compare_places(const void *a, const void *b)
{
    return width_class(a) - width_class(b) ?: compare_roots(a, b);
}

int span_compare_bytes(const void *a, const void *b)
{
    const struct root_span *left = a, *right = b;
    return LH_COMPARE(right->bytes, left->bytes) ?: compare_roots(left, right);
}

/// The bytes of the span that has `rank` others ahead of it.
static uint64_t bytes_at_rank(const struct root_span *spans, size_t count, size_t rank)
{
    uint64_t heaviest[SPANS_MOST / 4 + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        if (spans[i].bytes <= heaviest[rank])
            continue;
        size_t at = rank;
        for (; at && heaviest[at - 1] < spans[i].bytes; at--)
            heaviest[at] = heaviest[at - 1];
        heaviest[at] = spans[i].bytes;
    }
    return heaviest[rank];
}

struct joining {
    const struct graph_root *roots;
    const struct root_span *spans;
    size_t count;
    uint64_t light_bytes; // a heavier span stays alone
};

static bool may_join(const struct joining *joining, const struct root_span *a,
                     const struct root_span *b)
{
    return LH_MAX(a->bytes, b->bytes) <= joining->light_bytes && width_class(a) == width_class(b) &&
           joining->roots[a->first_root].family == joining->roots[b->first_root].family;
}

/// Counts the hulls of at most `hull_bytes`, and writes them unless `hulls` is NULL.
static size_t join(const struct joining *joining, uint64_t hull_bytes, struct root_span *hulls)
{
    size_t hull_count = 0;
    for (size_t i = 0; i < joining->count; hull_count++) {
        const struct root_span *first = &joining->spans[i++];
        struct root_span hull = *first;
        for (; i < joining->count; i++) {
            const struct root_span *next = &joining->spans[i];
            if (hull.bytes + next->bytes > hull_bytes || !may_join(joining, first, next))
                break;
            hull.last_root = LH_MAX(hull.last_root, next->last_root);
            hull.bytes += next->bytes;
        }
        if (hulls)
            hulls[hull_count] = hull;
    }
    return hull_count;
}

size_t spans_bound(const struct graph_root *roots, struct root_span *spans, size_t count,
                   size_t most)
{
    if (count <= most)
        return count;
    struct joining joining = {roots, spans, count, bytes_at_rank(spans, count, most / 4)};
    uint64_t light_total = 0;
    for (size_t i = 0; i < count; i++)
        if (spans[i].bytes <= joining.light_bytes)
            light_total += spans[i].bytes;
    // Many families, such as threads, must not leave the one that has the variables no room.
    size_t allowed = join(&joining, light_total, NULL) + most / 4;
    allowed = LH_MAX(allowed, most);
    uint64_t pieces = MOST_PIECES;
    while (join(&joining, light_total / pieces, NULL) > allowed)
        pieces /= 2;
    return join(&joining, light_total / pieces, spans);
}

Lh__Holdings__Span *span_to_pb(struct lh_arena *arena, struct root_span span)
{
    Lh__Holdings__Span *message = lh_pb_new(arena, &lh__holdings__span__descriptor);
    if (message) {
        message->first_root = span.first_root;
        message->last_root = span.last_root;
        message->bytes = span.bytes;
    }
    return message;
}
