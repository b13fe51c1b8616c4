// A synthetic service's code: the call stacks that allocate, and their names. Pure.
//
// Stacks branch off one another, so they share their outer frames, and all end in a few allocator
// wrappers. They are 8 to 48 frames deep.
#pragma once

#include "proto/stack.h"

enum { PROGRAM_MODULES = 3 };

/// The function that holds the planted leak.
#define PROGRAM_LEAKING_FUNCTION "remember_session"

struct program {
    const char *service, *leaking_function;
    uint64_t seed;
    struct lh_module modules[PROGRAM_MODULES];
    size_t stack_count;
    struct lh_raw_stack *stacks; // the first is the leak's
    uint64_t *ids;
};

/// The same name gives the same program.
LH_MUST_USE struct lh_error *program_create(struct lh_arena *arena, const char *service,
                                            size_t stack_count, struct program **program);

/// Of up to `most` stacks, from the one numbered `first`.
LH_MUST_USE struct lh_error *program_stack_table(const struct program *program,
                                                 struct lh_arena *arena, size_t first, size_t most,
                                                 Lh__StackTable **table);

/// What a symbolizer would say of one of its offsets.
LH_MUST_USE struct lh_error *program_name(const struct program *program, struct lh_arena *arena,
                                          uint64_t offset, Lh__Location **location);
