// A seeded heap of sampled blocks that are born and freed, and its snapshots as a probe makes them.
#pragma once

#include "base/vector.h"
#include "proto/snapshot.h"

struct model_block {
    uint32_t site;
    int64_t born_ms; // negative if inherited
    int64_t weight_bytes, weight_count;
};

/// Zeroed but for the first three fields, it is empty. It lives in the test's arena.
struct heap_model {
    uint64_t seed;
    uint32_t site_count;
    int64_t sample_bytes;
    int64_t age_ms;
    LH_VECTOR(struct model_block) blocks;
    int64_t *freed_by_site;
};

/// From 0 to `limit` - 1.
uint64_t model_random(struct heap_model *heap, uint64_t limit);

void model_allocate(struct heap_model *heap, uint32_t site);
void model_free(struct heap_model *heap, size_t block);

struct lh_snapshot model_snapshot(const struct heap_model *heap);

void assert_same_snapshot(const struct lh_snapshot *a, const struct lh_snapshot *b);
