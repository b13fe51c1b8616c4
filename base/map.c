// Open addressing with linear probing. Removal shifts entries back, so there are no tombstones.
#include "base/map.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/random.h"

enum { FIRST_CAPACITY = 16 };

void lh_map_deinit(struct lh_map *map)
{
    free(map->entries);
    *map = (struct lh_map){0};
}

static size_t home_slot(const struct lh_map *map, uint64_t key)
{
    return lh_hash_mix(key ^ map->seed) & (map->capacity - 1);
}

/// The slot that holds `key`, or the free one in which it belongs.
static size_t slot_of(const struct lh_map *map, uint64_t key)
{
    size_t slot = home_slot(map, key);
    while (map->used[slot] && map->entries[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return slot;
}

static bool grow(struct lh_map *map)
{
    struct lh_map grown = {.count = map->count,
                           .capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY,
                           .seed = map->capacity ? map->seed : lh_random()};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries + sizeof *grown.used);
    if (!grown.entries)
        return false;
    grown.used = (bool *)(grown.entries + grown.capacity);
    size_t cursor = 0;
    for (const struct lh_map_entry *entry; (entry = lh_map_next(map, &cursor));) {
        size_t slot = slot_of(&grown, entry->key);
        grown.entries[slot] = *entry;
        grown.used[slot] = true;
    }
    free(map->entries);
    *map = grown;
    return true;
}

struct lh_map_entry *lh_map_find(const struct lh_map *map, uint64_t key)
{
    if (!map->entries)
        return NULL;
    size_t slot = slot_of(map, key);
    return map->used[slot] ? &map->entries[slot] : NULL;
}

struct lh_map_entry *lh_map_insert(struct lh_map *map, uint64_t key)
{
    struct lh_map_entry *entry = lh_map_find(map, key);
    if (entry)
        return entry;
    if ((!map->entries || 4 * (map->count + 1) > 3 * map->capacity) && !grow(map))
        return NULL;
    size_t slot = slot_of(map, key);
    map->entries[slot] = (struct lh_map_entry){.key = key};
    map->used[slot] = true;
    map->count++;
    return &map->entries[slot];
}

void *lh_map_get(const struct lh_map *map, uint64_t key)
{
    const struct lh_map_entry *entry = lh_map_find(map, key);
    return entry ? entry->pointer : NULL;
}

bool lh_map_put(struct lh_map *map, uint64_t key, void *pointer)
{
    struct lh_map_entry *entry = lh_map_insert(map, key);
    if (entry)
        entry->pointer = pointer;
    return entry != NULL;
}

void lh_map_remove(struct lh_map *map, uint64_t key)
{
    const struct lh_map_entry *entry = lh_map_find(map, key);
    if (!entry)
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(entry - map->entries);
    for (size_t slot = (hole + 1) & mask; map->used[slot]; slot = (slot + 1) & mask) {
        size_t from_home = (slot - home_slot(map, map->entries[slot].key)) & mask;
        if (from_home >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->used[hole] = false;
    map->count--;
}

struct lh_map_entry *lh_map_next(const struct lh_map *map, size_t *cursor)
{
    while (*cursor < map->capacity)
        if (map->used[(*cursor)++])
            return &map->entries[*cursor - 1];
    return NULL;
}
