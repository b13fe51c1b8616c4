// The clock that pauses are measured by. Milliseconds are too coarse for those of small processes.
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND_US INT64_C(1000)
#define SECOND_US INT64_C(1000000)

static inline int64_t stopwatch_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_US + now.tv_nsec / 1000;
}

static inline struct timespec stopwatch_timespec(int64_t us)
{
    return (struct timespec){us / SECOND_US, us % SECOND_US * 1000};
}
