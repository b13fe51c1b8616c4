// What a core's notes say of the process, its threads and its mapped files.
#pragma once

#include "agent/core/core.h"
#include "base/vector.h"

struct core_notes {
    /// In the order of addresses, with no overlaps, and with no rights.
    LH_VECTOR(struct core_region) files;
    uint64_t program_headers_address; // 0 where unknown
};

/// Also fills in the core's threads and all that it says of the process.
LH_MUST_USE struct lh_error *core_notes_read(struct lh_arena *arena, const struct lh_bytes *areas,
                                             size_t area_count, struct core_notes *notes,
                                             struct core *core);
