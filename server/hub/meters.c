#include "server/hub/meters.h"

#include <time.h>

const int64_t meters_commit_bounds_us[METERS_COMMIT_BUCKETS] = {
    1000, 5000, 10000, 25000, 50000, 100000, 250000, 500000, 1000000, 5000000};

int64_t meters_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

void meters_count_commit(struct meters *meters, int64_t began_us, int64_t stored, int64_t refused)
{
    int64_t spent_us = meters_now_us() - began_us;
    size_t bucket = 0;
    while (bucket < METERS_COMMIT_BUCKETS && spent_us > meters_commit_bounds_us[bucket])
        bucket++;
    meters->commits[bucket]++;
    meters->commits_us += spent_us;
    meters->reports_stored += stored;
    meters->reports_refused += refused;
}

void meters_count_query(struct meters *meters, int64_t began_us, size_t member, bool has_failed)
{
    if (!meters || member >= METERS_QUERY_MEMBERS)
        return;
    struct query_meter *meter = &meters->queries[member];
    meter->spent_us += meters_now_us() - began_us;
    ++*(has_failed ? &meter->failed : &meter->answered);
}
