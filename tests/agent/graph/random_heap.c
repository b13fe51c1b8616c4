#include "tests/agent/graph/random_heap.h"

#include "base/hash.h"

enum shape { LIST, DOUBLY_LINKED, TREE, RINGS, LAYERS, NO_SHAPE, SHAPE_COUNT };

static uint32_t below(uint64_t *state, uint32_t limit)
{
    *state = lh_hash_add(*state, 0);
    return (uint32_t)(*state % limit);
}

static void add_roots(struct sketch *sketch, uint64_t *state, uint32_t count)
{
    uint32_t rank = 0, family = 0, family_size = 1 + below(state, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        if (!below(state, family_size)) {
            family++;
            rank += below(state, 2);
        }
        sketch_root(sketch, rank, family);
    }
}

static void add_blocks(struct sketch *sketch, uint64_t *state, uint32_t count)
{
    uint32_t label_count = 1 + below(state, below(state, 3) ? 5 : 100);
    bool is_sampled = below(state, 2);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t label = below(state, label_count);
        uint64_t bytes = below(state, 8) ? 8 * below(state, 9) : below(state, 5000);
        if (!is_sampled) {
            sketch_block(sketch, label, bytes);
            continue;
        }
        sketch_unsampled(sketch, label, bytes);
        if (!below(state, 3))
            sketch_sample(sketch, below(state, 6), 1 + below(state, 400) / 4.0);
    }
}

/// `blocks` are shuffled, so that the shape has nothing to do with their numbers.
static void add_shape(struct sketch *sketch, uint64_t *state, const uint32_t *blocks,
                      uint32_t count)
{
    enum shape shape = below(state, SHAPE_COUNT);
    for (uint32_t i = 1, ring = 0; i < count && shape != NO_SHAPE; i++) {
        uint32_t back = shape == TREE     ? below(state, i)
                        : shape == LAYERS ? below(state, LH_MIN(i, 4))
                                          : 0;
        if (shape == RINGS && !below(state, 3)) {
            sketch_edge(sketch, blocks[i - 1], blocks[ring]);
            ring = i;
        } else if (below(state, 30)) {
            sketch_edge(sketch, blocks[i - 1 - back], blocks[i]);
        }
        if (shape == DOUBLY_LINKED)
            sketch_edge(sketch, blocks[i], blocks[i - 1]);
        if (shape == LAYERS)
            sketch_edge(sketch, blocks[i - 1 - below(state, LH_MIN(i, 4))], blocks[i]);
    }
}

void random_heap(struct sketch *sketch, uint64_t seed)
{
    uint64_t *state = &seed;
    uint32_t root_count = below(state, below(state, 4) ? 5 : 80), block_count = below(state, 70);
    add_roots(sketch, state, root_count);
    add_blocks(sketch, state, block_count);
    if (!block_count)
        return;
    uint32_t *blocks = LH_NEW(&sketch->arena, uint32_t, block_count);
    for (uint32_t i = 0; i < block_count; i++) {
        uint32_t other = below(state, i + 1);
        blocks[i] = blocks[other];
        blocks[other] = root_count + i;
    }
    add_shape(sketch, state, blocks, block_count);
    for (uint32_t root = 0; root < root_count; root++)
        for (uint32_t left = below(state, 3); left; left--)
            sketch_edge(sketch, root, blocks[root || left > 1 ? below(state, block_count) : 0]);
    for (uint32_t left = below(state, below(state, 2) ? 4 : 2 * block_count); left; left--) {
        uint32_t from = blocks[below(state, block_count)];
        sketch_edge(sketch, from, blocks[below(state, block_count)]);
    }
}
