// Puts a process's mappings together again. A core's segments have their rights and its notes their
// files, and each list may have ranges that the other lacks, or divides differently.
#pragma once

#include "agent/core/notes.h"
#include "agent/core/segments.h"

typedef LH_VECTOR(struct core_region) core_regions;

LH_MUST_USE struct lh_error *core_regions_build(struct lh_arena *arena,
                                                const struct core_segments *segments,
                                                const struct core_notes *notes,
                                                core_regions *regions);
