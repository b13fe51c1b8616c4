// Finds the loaded ELF files among a core's mappings, by the headers that it has of them.
#pragma once

#include "agent/core/core.h"

/// Fills in the modules of a core that has its regions and pieces. `regions` are the core's own:
/// those that are only listed learn from their module whether they are code.
LH_MUST_USE struct lh_error *core_modules_find(struct lh_arena *arena,
                                               uint64_t program_headers_address,
                                               struct core_region *regions, struct core *core);
