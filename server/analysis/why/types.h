// The type of a C++ object, from the symbol that its first word points into.
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct block_type {
    char *name;     // NULL if the symbol is no vtable
    bool is_shared; // the block is std::make_shared's, with the object inside it
};

/// `symbol` is readable, and may be NULL.
LH_MUST_USE struct lh_error *block_type_of(struct lh_arena *arena, const char *symbol,
                                           struct block_type *type);

/// Whether a person who typed this means the type: namespaces and template arguments may be left
/// out. `name` may be NULL.
bool block_type_matches(const char *name, const char *typed);
