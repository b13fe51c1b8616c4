// What a capture would take. It does all that the pause would do but stop the threads, with only a
// sample of the copy, and times that.
#pragma once

#include "agent/control/inspect/capture.h"

struct plan {
    uint64_t bytes; // of the core
    int64_t pause_us;
    uint64_t blocks; // of glibc's malloc, judged by the sample; 0 for a dump
};

/// `folder` is where a dump would go, or NULL for a scan.
LH_MUST_USE struct lh_error *plan_make(const struct subject *subject, const char *folder,
                                       struct plan *plan);

/// Pure. How many chunks of glibc's malloc there seem to be in some pages of memory.
uint64_t plan_count_blocks(const uint64_t *words, size_t count);
