// The types of a complete dump, by name. Types that the runtime names alike are one. Pure.
#pragma once

#include "agent/managed/gc_dump.h"

struct type_list {
    LH_VECTOR(char *) names; // the dump's own texts
    uint32_t *of_sort;       // an index into them for each of its sorts
};

LH_MUST_USE struct lh_error *type_list_make(struct lh_arena *arena, const struct gc_dump *dump,
                                            struct type_list *list);

/// It borrows the dump's texts.
LH_MUST_USE struct lh_error *type_table_make(struct lh_arena *arena, const struct gc_dump *dump,
                                             Lh__TypeTable **table);
