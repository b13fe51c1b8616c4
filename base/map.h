// A hash map from 64-bit keys to a pointer or a number, on the heap. Slots are placed by a secret
// seed, so a peer cannot choose keys that collide; the order of a walk differs from run to run.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/// Valid until the next insertion or removal.
struct lh_map_entry {
    uint64_t key;
    union {
        void *pointer;
        uint64_t number;
    };
};

/// Zeroed, it is empty.
struct lh_map {
    struct lh_map_entry *entries;
    bool *used;
    size_t count, capacity;
    uint64_t seed;
};

/// Leaves the map empty and usable.
void lh_map_deinit(struct lh_map *map);

struct lh_map_entry *lh_map_find(const struct lh_map *map, uint64_t key);

/// The key's entry, added with a zero value if it was absent. NULL if there is no memory.
LH_MUST_USE struct lh_map_entry *lh_map_insert(struct lh_map *map, uint64_t key);

/// The key's pointer, or NULL.
void *lh_map_get(const struct lh_map *map, uint64_t key);

/// False if there is no memory.
LH_MUST_USE bool lh_map_put(struct lh_map *map, uint64_t key, void *pointer);

void lh_map_remove(struct lh_map *map, uint64_t key);

/// Walks the entries from a cursor of 0 until NULL. Do not insert or remove meanwhile.
struct lh_map_entry *lh_map_next(const struct lh_map *map, size_t *cursor);
