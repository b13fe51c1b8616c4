// A sample: the counters of one process or node at one time, and its form on the wire and in the
// store (sample.proto).
#pragma once

#include "proto/counters.h"

enum { LH_MOST_READINGS = 128, LH_MOST_DETAIL_BYTES = 160 };

/// Virtual memory can be far larger than any heap: up to 57 bits.
#define LH_MOST_READING (INT64_C(1) << 57)

struct lh_reading {
    enum lh_counter counter;
    int64_t value;
    const char *detail;
};

/// With `count` zero, it is empty. It borrows the details.
struct lh_sample {
    size_t count;
    struct lh_reading readings[LH_MOST_READINGS];
};

/// The value is brought into range. A full sample takes no more.
void lh_sample_add(struct lh_sample *sample, enum lh_counter counter, int64_t value);
void lh_sample_add_detail(struct lh_sample *sample, enum lh_counter counter, const char *detail,
                          int64_t value);

/// -1 if it has no such reading.
int64_t lh_sample_get(const struct lh_sample *sample, enum lh_counter counter);

/// Details are cut to their limit.
LH_MUST_USE struct lh_error *lh_sample_pack(struct lh_arena *arena, const struct lh_sample *sample,
                                            struct lh_bytes *body);

/// Checks every byte. The details are cleaned, and in the arena.
LH_MUST_USE struct lh_error *lh_sample_unpack(struct lh_arena *arena, struct lh_bytes body,
                                              struct lh_sample *sample);

/// Appends each reading to its series.
LH_MUST_USE struct lh_error *lh_sample_append(struct lh_arena *arena,
                                              const struct lh_sample *sample, int64_t time_unix_ms,
                                              struct lh_counters *counters);
