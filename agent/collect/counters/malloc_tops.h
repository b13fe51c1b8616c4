// Which malloc a process uses, and the free space at the ends of glibc's heaps. That is the only
// free space which glibc's `free` returns to the kernel: the rest lies below a live block. So it
// tells retention from fragmentation.
//
// The process is not stopped and none of its code runs. A few of malloc's own words are read from
// its memory, and each is distrusted.
#pragma once

#include "agent/collect/maps.h"
#include "proto/sample.h"

/// Zeroed, it has seen no mapping.
struct malloc_libraries {
    uint64_t data_start, data_end; // libc's variables: its last mapping
    bool has_other_malloc;
};

void malloc_libraries_note(struct malloc_libraries *found, const struct mapping *mapping);

/// Adds LH_COUNTER_MALLOC_TOP and LH_COUNTER_OTHER_MALLOC, where they can be read and apply.
void malloc_tops_read(pid_t pid, const struct malloc_libraries *found, struct lh_sample *sample);
