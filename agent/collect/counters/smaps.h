// A process's private memory by kind of mapping, from /proc/PID/smaps.
//
// The kernel names only the brk heap and the first stack, so the rest is told by its layout. A
// glibc arena starts on a 64 MiB boundary, reserves no swap, and is closed off up to the next one.
// A thread's stack lies right above a small guard.
#pragma once

#include <sys/types.h>

#include "agent/collect/counters/skips.h"
#include "proto/sample.h"

struct smaps_region {
    uint64_t start, end;
    int64_t private_bytes;
    enum { REGION_NONE, REGION_BRK, REGION_STACK, REGION_FILE, REGION_ANONYMOUS } backing;
    bool is_closed, is_shared;
    bool reserves_no_swap, shuns_huge_pages, has_guard_inside;
};

/// Zeroed, it has read nothing.
struct smaps {
    int64_t mappings, stacks, stacks_virtual_bytes;
    int64_t brk_bytes, arena_bytes, stack_bytes, anonymous_bytes, file_bytes, lazy_free_bytes;
    struct smaps_region reading, waiting; // a region is judged once its successor is known
    uint64_t guard_end, arena_end;
};

/// Pure. Takes the lines of smaps, or of maps, which gives the counts but no bytes.
void smaps_take_line(struct smaps *smaps, const char *line);
void smaps_finish(struct smaps *smaps);

/// Adds the number of mappings, and if `in_depth` what malloc_tops_read adds and the split of
/// private memory, for which the kernel walks the process's page tables.
void smaps_read(pid_t pid, bool in_depth, struct skips *skips, struct lh_sample *sample);
