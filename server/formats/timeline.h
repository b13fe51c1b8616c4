// Times for a series of other tools' snapshots, which have coarse times or none. Each gets a moment
// of its own, and whoever needs rates can learn whether those moments are fit for them.
#pragma once

#include "proto/fleet.h"

enum time_source {
    TIME_FROM_CONTENT,
    TIME_FROM_OPTION,
    TIME_FROM_DATE,  // of the file, or of reading a stream
    TIME_FROM_ORDER, // one file has several snapshots, and says only which came first
    TIME_SOURCE_COUNT,
};

struct moment {
    int64_t unix_ms;
    enum time_source source;
    int64_t sequence; // where the writer numbered them, from 1; it wins over the order given
    uint64_t content; // a hash, by which a file that is given twice still counts once
    const char *path; // borrowed; NULL for a stream
};

/// Set `every_ms` or not, and zero the rest.
struct timeline {
    int64_t every_ms; // between a process's snapshots, in the order given, whatever they say
    struct lh_arena arena;
    struct lh_map series; // by process number
    struct lh_map taken;  // the hash of a process and a time, to a later time that may be free
    struct lh_map given;  // the hash of a process, a stated time and a content, to the time it got
};

void timeline_deinit(struct timeline *timeline);

/// The time to give the next snapshot of this process of the fleet.
LH_MUST_USE struct lh_error *timeline_place(struct timeline *timeline, size_t process_number,
                                            struct moment moment, int64_t *unix_ms);

/// Whether the process's snapshots came through timeline_place.
bool timeline_has(const struct timeline *timeline, size_t process_number);

/// From the least harmful to the most.
enum time_doubt {
    TIMES_SOUND,
    TIMES_ARE_DATES,
    TIMES_SOME_TIE,   // but they span enough for rates
    TIMES_MOSTLY_TIE, // this and those below give no rates
    TIMES_ONE_OPTION,
    TIMES_COPIED,
    TIMES_ONLY_ORDERED,
};

/// Of the series that is most in doubt.
struct time_verdict {
    enum time_doubt doubt;
    size_t snapshots;
    int64_t span_ms;
    const char *last_path; // of its latest snapshot
};

/// After the last file. Puts a series whose dates say nothing in the order given.
struct time_verdict timeline_finish(const struct timeline *timeline, struct lh_fleet *fleet);
