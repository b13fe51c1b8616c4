// Growing arrays of any type. A vector lives in one arena, or on the heap if the arena given is
// NULL; then its owner calls free() on `items`. Zeroed, it is empty. Growth moves the items.
#pragma once

#include <stdbool.h>

#include "base/arena.h"

#define LH_VECTOR(type)                                                                            \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/// Makes room for `more` items. False if there is no memory; the vector is then unchanged.
#define LH_RESERVE(arena, vector, more)                                                            \
    (((vector)->items && (vector)->capacity - (vector)->count >= (more)) || ({                     \
         void *grown_ = lh_vector_grow(arena, (vector)->items, sizeof *(vector)->items,            \
                                       (vector)->count, more, &(vector)->capacity);                \
         if (grown_)                                                                               \
             (vector)->items = grown_;                                                             \
         grown_ != NULL;                                                                           \
     }))

/// Appends a value. False if there is no memory.
#define LH_PUSH(arena, vector, ...)                                                                \
    (LH_RESERVE(arena, vector, 1) && ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))

/// For the macros above.
void *lh_vector_grow(struct lh_arena *arena, void *items, size_t item_size, size_t count,
                     size_t more, size_t *capacity);

/// qsort, which may be given an empty vector's NULL.
void lh_sort(void *items, size_t count, size_t item_size,
             int (*compare)(const void *, const void *));

/// Smallest first.
void lh_sort_doubles(double *values, size_t count);
