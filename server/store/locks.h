// The keys of PostgreSQL's advisory locks. For the store's own files only.
#pragma once

#include "base/hash.h"

/// A transaction takes the first three kinds in this order, and nodes in the order of their keys.
enum lock_kind { LOCK_WRITERS, LOCK_NODE, LOCK_COMMON, LOCK_OF_LINE };

/// Never negative. `name` may be NULL.
static inline int64_t lock_key(enum lock_kind kind, const char *name)
{
    return (int64_t)(lh_hash_text(kind, name) >> 1);
}
