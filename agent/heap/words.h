// The words that a core has of some area.
#pragma once

#include <string.h>

#include "agent/collect/span.h"
#include "agent/core/core.h"

/// Whole, aligned words of a core that follow one another.
struct words {
    uint64_t address;
    const uint8_t *data;
    size_t count;
};

static inline uint64_t words_get(struct words words, size_t index)
{
    uint64_t word;
    memcpy(&word, words.data + index * sizeof word, sizeof word);
    return word;
}

struct word_walk {
    const struct core_piece *piece, *end;
    struct span rest;
};

struct word_walk word_walk_of(const struct core *core, struct span area);

/// Goes on to an area that begins no lower than the last one did, without a search.
void word_walk_move(struct word_walk *walk, struct span area);

bool word_walk_next(struct word_walk *walk, struct words *words);
