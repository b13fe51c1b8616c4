// Which malloc a process uses, and the free space at the ends of glibc's heaps. That is the only
// free space which glibc's `free` returns to the kernel: the rest lies below a live block. So it
// tells retention from fragmentation.
//
// The process is not stopped and none of its code runs. A few of malloc's own words are read from
// its memory, and each is distrusted.
#pragma once

#include <sys/types.h>

#include "proto/sample.h"

/// Adds LH_COUNTER_MALLOC_TOP and LH_COUNTER_OTHER_MALLOC, where they can be read and apply.
void malloc_tops_read(pid_t pid, struct lh_sample *sample);
