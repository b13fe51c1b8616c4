// Which of a process's memory goes into its core, and where. Untouched memory never does, nor what
// is as in its file, but for the first page of each module, which has its build-id.
#pragma once

#include <elf.h>

#include "agent/control/inspect/regions.h"

/// Memory to copy. Like that of a segment, its offset counts from the start of the core's data.
struct run {
    uint64_t address, bytes, offset;
};

struct layout {
    region_list regions;
    LH_VECTOR(Elf64_Phdr) segments; // they cover every region
    LH_VECTOR(struct run) runs;     // in order; the data between them is zero
    uint64_t data_bytes, missing_bytes;
};

/// `withholds` leaves out what the process has marked with MADV_DONTDUMP. `earlier` is from
/// regions_read, and may save the time of another.
LH_MUST_USE struct lh_error *layout_make(struct lh_arena *arena, pid_t tid, bool withholds,
                                         const region_list *earlier, struct layout *layout);
