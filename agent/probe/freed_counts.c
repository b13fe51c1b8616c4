#include "agent/probe/freed_counts.h"

#include <stdbool.h>

#include "agent/probe/system.h"

enum { SET_COUNT = 1 << 10, SET_ENTRIES = 8 };

/// The entry with the least worth makes way. A newcomer is worth its count more than that one was,
/// so a large count outlasts many small ones, but not for ever.
struct entry {
    uint32_t fingerprint, count, worth;
};

static PROBE_TABLE struct entry sets[SET_COUNT][SET_ENTRIES];
static bool is_in_use; // most programs never touch the table

static uint32_t fingerprint_of(uint64_t key)
{
    return (uint32_t)(key >> 32);
}

static struct entry *find(uint64_t key)
{
    struct entry *set = sets[key % SET_COUNT];
    for (size_t i = 0; i < SET_ENTRIES; i++)
        if (set[i].count && set[i].fingerprint == fingerprint_of(key))
            return &set[i];
    return NULL;
}

void freed_counts_remember(uint64_t key, uint64_t count)
{
    is_in_use = true;
    struct entry *set = sets[key % SET_COUNT], *least = set, *entry = find(key);
    for (size_t i = 1; i < SET_ENTRIES; i++)
        if (set[i].worth < least->worth)
            least = &set[i];
    uint32_t floor = least->worth;
    for (size_t i = 0; i < SET_ENTRIES; i++)
        set[i].worth -= floor; // so that worths never overflow
    uint32_t kept = (uint32_t)LH_MIN(count, UINT32_MAX);
    *(entry ? entry : least) = (struct entry){fingerprint_of(key), kept, kept};
}

uint64_t freed_counts_recall(uint64_t key)
{
    const struct entry *entry = is_in_use ? find(key) : NULL;
    return entry ? entry->count : 0;
}
