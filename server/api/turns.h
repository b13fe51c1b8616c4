// Queries that load much take turns, in the order in which they came. That bounds the server's
// memory, and each has the cores to itself. Any thread.
#pragma once

#include <stdatomic.h>

#include "base/error.h"

struct turns;

LH_MUST_USE struct lh_error *turns_create(struct turns **turns);
void turns_destroy(struct turns *turns);

/// Zeroed, it is not held.
struct turn {
    struct turns *turns;
};

/// Does nothing if `turn` is held. A thread that holds a turn gets another at once.
LH_MUST_USE struct lh_error *turn_take(struct turns *turns, const atomic_bool *is_cancelled,
                                       struct turn *turn);

/// Free what was loaded first. Does nothing unless it is held.
void turn_end(struct turn *turn);
