// Memory that is released all at once: one arena for a request, a report or a query.
// Every call returns NULL when the system or the arena's limit refuses. One thread at a time.
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#include "base/bytes.h"
#include "base/macros.h"

/// Zeroed, it is an empty arena with no limit. It may be moved by assignment.
struct lh_arena {
    struct lh_arena_block *blocks;
    size_t reserved_bytes;
    size_t limit_bytes;
    /// For one that is filled quickly with many MiB: a page fault then brings 2 MiB, not 4 KiB.
    bool wants_huge_pages;
};

static inline struct lh_arena lh_arena_with_limit(size_t limit_bytes)
{
    return (struct lh_arena){.limit_bytes = limit_bytes};
}

/// Leaves the arena empty and usable, with its limit.
void lh_arena_deinit(struct lh_arena *arena);

/// Takes over all that `other` holds, whatever the limit, and leaves it empty.
void lh_arena_absorb(struct lh_arena *arena, struct lh_arena *other);

/// Zeroed and aligned for any type. A count of zero gives a valid pointer.
LH_MUST_USE void *lh_arena_alloc(struct lh_arena *arena, size_t count, size_t size);
#define LH_NEW(arena, type, count) ((type *)lh_arena_alloc(arena, count, sizeof(type)))

/// The same, but not zeroed.
LH_MUST_USE void *lh_arena_alloc_unset(struct lh_arena *arena, size_t count, size_t size);
#define LH_NEW_UNSET(arena, type, count) ((type *)lh_arena_alloc_unset(arena, count, sizeof(type)))

/// The copy is followed by a NUL, so it also makes a string of a run of characters.
LH_MUST_USE void *lh_arena_copy(struct lh_arena *arena, const void *data, size_t len);
LH_MUST_USE char *lh_arena_strdup(struct lh_arena *arena, const char *text);
LH_MUST_USE LH_PRINTF(2, 3) char *lh_arena_printf(struct lh_arena *arena, const char *format, ...);
LH_MUST_USE LH_PRINTF(2, 0) char *lh_arena_vprintf(struct lh_arena *arena, const char *format,
                                                   va_list arguments);
