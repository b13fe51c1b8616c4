// Sets of addresses.
#pragma once

#include "agent/collect/span.h"
#include "base/error.h"
#include "base/vector.h"

/// On the heap. Zeroed, it is empty. Add to it, seal it, then search it.
typedef LH_VECTOR(struct span) area_set;

void areas_deinit(area_set *set);

/// Ignores one that is empty or wraps around.
LH_MUST_USE struct lh_error *areas_add(area_set *set, struct span area);
LH_MUST_USE struct lh_error *areas_add_all(area_set *set, const area_set *others);

/// Sorts them, and joins those that touch.
void areas_seal(area_set *set);

/// NULL if none holds the address.
const struct span *areas_find(const area_set *set, uint64_t address);

/// The lowest that overlaps the area, or NULL.
const struct span *areas_first_in(const area_set *set, struct span area);

/// Adds to `set` what `area` has beyond the sealed `taken`.
LH_MUST_USE struct lh_error *areas_add_rest(area_set *set, struct span area, const area_set *taken);
