// The parts of the overhead benchmark, as cmocka tests. docs/performance.md has their methods.
#pragma once

#include <stdint.h>

/// How many pairs of runs make a figure; 0 leaves it to each part.
extern int64_t chosen_pairs;

static inline int pairs_or(int usual)
{
    return chosen_pairs ? (int)chosen_pairs : usual;
}

void sampled_part(void **state);
void crowded_part(void **state);
void instructions_part(void **state);
void exact_part(void **state);
void blocks_part(void **state);
void memory_part(void **state);
void pause_part(void **state);
