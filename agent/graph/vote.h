// Finds the heaviest key of a stream in constant space, after Misra and Gries. It is exact for up
// to VOTE_SEATS keys. Among more, one that has over half of the weight still always wins.
#pragma once

#include <stdint.h>

enum { VOTE_SEATS = 8 };

/// Zeroed, it is empty.
struct vote {
    uint32_t count; // of seats that are taken; 0 until something is cast
    uint64_t keys[VOTE_SEATS], weights[VOTE_SEATS];
};

void vote_cast(struct vote *vote, uint64_t key, uint64_t weight);

/// One of the keys cast, of which there must be one.
uint64_t vote_winner(const struct vote *vote);
