// Sets of addresses, and the words that a core has in them.
#pragma once

#include "agent/core/core.h"
#include "base/vector.h"

struct area {
    uint64_t start, end;
};

/// On the heap. Zeroed, it is empty. Add to it, seal it, then search it.
typedef LH_VECTOR(struct area) area_set;

void areas_deinit(area_set *set);

/// Ignores one that is empty or wraps around.
LH_MUST_USE struct lh_error *areas_add(area_set *set, struct area area);
LH_MUST_USE struct lh_error *areas_add_all(area_set *set, const area_set *others);

/// Sorts them, and joins those that touch.
void areas_seal(area_set *set);

/// NULL if none holds the address.
const struct area *areas_find(const area_set *set, uint64_t address);

/// The lowest that overlaps the area, or NULL.
const struct area *areas_first_in(const area_set *set, struct area area);

/// Adds to `set` what `area` has beyond the sealed `taken`.
LH_MUST_USE struct lh_error *areas_add_rest(area_set *set, struct area area, const area_set *taken);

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

/// Goes through the words that a core has of an area.
struct word_walk {
    const struct core_piece *piece, *end;
    struct area rest;
};

struct word_walk word_walk_of(const struct core *core, struct area area);

/// Goes on to an area that begins no lower than the last one did, without a search.
void word_walk_move(struct word_walk *walk, struct area area);

bool word_walk_next(struct word_walk *walk, struct words *words);
