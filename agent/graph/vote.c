#include "agent/graph/vote.h"

#include "base/macros.h"

void vote_cast(struct vote *vote, uint64_t key, uint64_t weight)
{
    uint32_t seat = 0;
    while (seat < vote->count && vote->keys[seat] != key)
        seat++;
    if (seat < vote->count) {
        vote->weights[seat] += weight;
        return;
    }
    if (seat < VOTE_SEATS) {
        vote->count++;
    } else {
        // Equal weights of different keys cancel, until the newcomer or a seat has none left.
        seat = 0;
        for (uint32_t other = 1; other < VOTE_SEATS; other++)
            if (vote->weights[other] < vote->weights[seat])
                seat = other;
        uint64_t cancelled = LH_MIN(weight, vote->weights[seat]);
        for (uint32_t other = 0; other < VOTE_SEATS; other++)
            vote->weights[other] -= cancelled;
        weight -= cancelled;
        if (!weight)
            return;
    }
    vote->keys[seat] = key;
    vote->weights[seat] = weight;
}

uint64_t vote_winner(const struct vote *vote)
{
    uint32_t best = 0;
    for (uint32_t seat = 1; seat < vote->count; seat++)
        if (vote->weights[seat] > vote->weights[best])
            best = seat;
    return vote->keys[best];
}
