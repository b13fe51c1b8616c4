// Which snapshots and samples of counters stay when they grow old. Pure.
//
// Hours and days are those of UTC. A choice depends only on the data and not on when it is made, so
// thinning what has been thinned changes nothing.
#pragma once

#include <stddef.h>

#include "server/jobs/retention/policy.h"

struct moment {
    int64_t time_unix_ms;
    bool is_sampled; // neither paused nor after a clean exit
    bool is_asked;   // taken on command
    bool is_named;   // by a trigger's firing
    bool stays;      // the result
};

struct segment_view {
    struct moment *moments; // a keyframe and its deltas
    size_t count;
    const struct moment *before; // the last that stays of the earlier segments; or NULL
    const struct moment *next;   // the next keyframe; NULL if the process ended with this segment
};

/// One stays for each hour or day: a keyframe where there is one, as that needs no rewriting. So do
/// a process's first and last, and the last of each stretch of sampling.
void thin_segment(enum tier tier, struct segment_view segment);

/// Zeroed but for its first two fields, it is ready for samples in order of time.
struct sample_sieve {
    enum tier tier;
    int64_t last_unix_ms; // of the owner's very last sample, which stays
    int64_t slot_end_unix_ms;
    bool slot_has_depth;
};

/// The first of each hour or day stays, and the first that splits memory by kind of mapping.
bool sample_stays(struct sample_sieve *sieve, int64_t time_unix_ms, bool is_in_depth);

/// The start of the hour or day.
int64_t tier_slot_unix_ms(enum tier tier, int64_t time_unix_ms);
