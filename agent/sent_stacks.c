#include "agent/sent_stacks.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/random.h"

enum { SLOTS = 1 << 15 };

_Static_assert(SENT_STACKS_MOST <= SLOTS / 4 * 3, "searches must stay short");

void sent_stacks_deinit(struct sent_stacks *sent)
{
    free(sent->marks);
    *sent = (struct sent_stacks){0};
}

/// The slot that holds the id's mark, or the free one in which that belongs.
static uint32_t *slot_of(const struct sent_stacks *sent, uint64_t id, uint32_t *mark)
{
    uint64_t hash = lh_hash_mix(id ^ sent->seed);
    *mark = (uint32_t)(hash >> 32) | 1;
    size_t slot = hash % SLOTS;
    while (sent->marks[slot] && sent->marks[slot] != *mark)
        slot = (slot + 1) % SLOTS;
    return &sent->marks[slot];
}

bool sent_stacks_has(const struct sent_stacks *sent, uint64_t id)
{
    return sent->marks && *slot_of(sent, id, &(uint32_t){0});
}

void sent_stacks_add(struct sent_stacks *sent, uint64_t id)
{
    if (sent->count == SENT_STACKS_MOST)
        sent_stacks_deinit(sent);
    if (!sent->marks)
        *sent = (struct sent_stacks){calloc(SLOTS, sizeof *sent->marks), 0, lh_random()};
    if (!sent->marks)
        return;
    uint32_t mark, *slot = slot_of(sent, id, &mark);
    sent->count += !*slot;
    *slot = mark;
}
