// What a thread's work has cost. In a large fleet every commit may wake a job, which would then
// never stop; so after a costly step it rests, and one step answers all the wakes of that time.
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/clock.h"
#include "base/macros.h"

enum { EFFORT_FREE_MS = 3, EFFORT_REST_FOR_WORK = 19, EFFORT_LONGEST_REST_MS = LH_SECOND_MS };

/// The CPU time of the calling thread.
static inline int64_t effort_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * INT64_C(1000000) + used.tv_nsec / 1000;
}

/// How long to be deaf to wakes after the work since `began_us`.
static inline int64_t effort_rest_ms(int64_t began_us)
{
    int64_t costly_ms = (effort_us() - began_us) / 1000 - EFFORT_FREE_MS;
    return costly_ms > 0 ? LH_MIN(costly_ms * EFFORT_REST_FOR_WORK, EFFORT_LONGEST_REST_MS) : 0;
}
