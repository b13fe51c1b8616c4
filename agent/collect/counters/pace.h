// How often a process's counters are worth reading, and how deeply. Pure.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PACE_LEVEL_INTERVALS = 15 }; // between the readings of a level process

/// What is cheap to read of a process.
struct outline {
    int64_t memory_bytes, virtual_bytes, threads, open_files;
};

/// Whether a size of memory has changed enough to be worth a report.
bool pace_size_has_moved(int64_t from_bytes, int64_t to_bytes);

/// For a process with no probe. Zeroed, it has never been reported.
struct report_pace {
    struct outline reported; // with resident bytes
    int64_t rest_intervals;
};

/// A process that changes is due each interval. Once it is level its rests double, up to a long
/// one, and a longer one if it is small.
bool report_pace_is_due(const struct report_pace *pace, struct outline now,
                        int64_t intervals_since);

/// True if it was level.
bool report_pace_note(struct report_pace *pace, struct outline reported);

enum depth {
    DEPTH_OUTLINE,
    DEPTH_SURVEY, // also count its mappings, and sort its open files
    DEPTH_FULL,   // also split its private memory
};

/// Zeroed, it has seen no sample.
struct depth_pace {
    struct outline floor;  // with private bytes; growth is counted from here
    int samples_growing;   // how many more count as those of a growing process
    int64_t owed_us;       // for the last deep sample; cheap ones pay it off
    int samples_rested;    // since that one
    bool shares_allowance; // it was growing then
    int64_t survey_due_boot_ms;
};

/// The `growing` processes share one allowance of time.
enum depth depth_pace_choose(struct depth_pace *pace, struct outline now, int64_t growing,
                             int64_t now_boot_ms);

/// After a sample deeper than an outline.
void depth_pace_charge(struct depth_pace *pace, int64_t cost_us, int64_t now_boot_ms,
                       int64_t interval_ms);
