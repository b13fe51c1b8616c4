#include "agent/collect/counters/pace.h"

#include <stdlib.h>

#include "base/macros.h"

enum {
    LEAST_CHANGE_BYTES = 512 * LH_KIB,
    LEAST_VIRTUAL_CHANGE_BYTES = 4 * LH_MIB,
    LEAST_CHANGE_FILES = 4,
    LEAST_CHANGE_DIVISOR = 256,
    SMALL_BYTES = 16 * LH_MIB,
    SMALL_LEVEL_INTERVALS = 60,

    LEAST_GROWTH_BYTES = 128 * LH_KIB,
    LEAST_VIRTUAL_GROWTH_BYTES = LH_MIB,
    SAMPLES_AFTER_GROWTH = 4,
    ALLOWANCE_US = 10000, // an interval, for all growing processes together
    MOST_SAMPLES_RESTING = 60,
};

static bool has_moved(int64_t from, int64_t to, int64_t least)
{
    return llabs(to - from) >= LH_MAX(least, from / LEAST_CHANGE_DIVISOR);
}

bool pace_size_has_moved(int64_t from_bytes, int64_t to_bytes)
{
    return has_moved(from_bytes, to_bytes, LEAST_CHANGE_BYTES);
}

static bool has_changed(struct outline from, struct outline to)
{
    return pace_size_has_moved(from.memory_bytes, to.memory_bytes) ||
           has_moved(from.virtual_bytes, to.virtual_bytes, LEAST_VIRTUAL_CHANGE_BYTES) ||
           has_moved(from.threads, to.threads, 1) ||
           has_moved(from.open_files, to.open_files, LEAST_CHANGE_FILES);
}

bool report_pace_is_due(const struct report_pace *pace, struct outline now, int64_t intervals_since)
{
    return intervals_since >= pace->rest_intervals || has_changed(pace->reported, now);
}

bool report_pace_note(struct report_pace *pace, struct outline reported)
{
    int64_t longest =
        reported.memory_bytes < SMALL_BYTES ? SMALL_LEVEL_INTERVALS : PACE_LEVEL_INTERVALS;
    bool is_level = pace->rest_intervals && !has_changed(pace->reported, reported);
    *pace =
        (struct report_pace){reported, is_level ? LH_MIN(2 * pace->rest_intervals, longest) : 1};
    return is_level;
}

/// Moves the floor down with the value, and up with it once it has risen enough to count.
static bool rises(int64_t *floor, int64_t value, int64_t least)
{
    bool has_risen = value - *floor >= least;
    if (has_risen || value < *floor)
        *floor = value;
    return has_risen;
}

/// Reckoned only now, since those that begin to grow together are met one after another.
static int64_t samples_to_rest(const struct depth_pace *pace, int64_t growing)
{
    int64_t sharers = pace->shares_allowance ? LH_MAX(growing, 1) : 1;
    return LH_MIN(pace->owed_us * sharers / ALLOWANCE_US, MOST_SAMPLES_RESTING);
}

enum depth depth_pace_choose(struct depth_pace *pace, struct outline now, int64_t growing,
                             int64_t now_boot_ms)
{
    struct outline *floor = &pace->floor;
    if (!floor->virtual_bytes)
        *floor = now;
    int signs = rises(&floor->memory_bytes, now.memory_bytes, LEAST_GROWTH_BYTES);
    signs += rises(&floor->virtual_bytes, now.virtual_bytes, LEAST_VIRTUAL_GROWTH_BYTES);
    signs += rises(&floor->threads, now.threads, 1);
    signs += rises(&floor->open_files, now.open_files, 1);
    pace->samples_growing = signs ? SAMPLES_AFTER_GROWTH + 1 : LH_MAX(pace->samples_growing - 1, 0);
    if (pace->samples_rested < samples_to_rest(pace, growing)) {
        pace->samples_rested++;
        return DEPTH_OUTLINE;
    }
    pace->owed_us = 0;
    if (pace->samples_growing)
        return DEPTH_FULL;
    return now_boot_ms >= pace->survey_due_boot_ms ? DEPTH_SURVEY : DEPTH_OUTLINE;
}

void depth_pace_charge(struct depth_pace *pace, int64_t cost_us, int64_t now_boot_ms,
                       int64_t interval_ms)
{
    pace->owed_us = cost_us;
    pace->samples_rested = 0;
    pace->shares_allowance = pace->samples_growing > 0;
    pace->survey_due_boot_ms = now_boot_ms + PACE_LEVEL_INTERVALS * interval_ms;
}
