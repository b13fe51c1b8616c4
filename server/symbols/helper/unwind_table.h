// Where functions begin and end according to .eh_frame, which stripping leaves in place.
#pragma once

#include <gelf.h>

#include "base/error.h"
#include "server/symbols/helper/range_index.h"

/// Adds a range with no owner for each function. After an error those before the damage are in.
LH_MUST_USE struct lh_error *unwind_table_add(struct lh_arena *arena, range_index *table, Elf *elf);
