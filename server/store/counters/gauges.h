// A process's latest sizes, and how far its samples have got. They change with each sample, so they
// have a narrow table of their own, in which a node's processes share few pages.
#pragma once

#include "proto/sample.h"
#include "server/store/store.h"

/// Always set in `places`; see bundles.h for the bits below it. It keeps the column at one width,
/// so that SQLite changes the row in place.
#define GAUGE_TOP_BIT (UINT64_C(1) << 62)

/// What the store needs to know of a sample's body. A size that it lacks is -1.
struct sample_outline {
    int64_t private_bytes, resident_bytes, virtual_bytes, peak_bytes;
    bool is_in_depth; // it splits private memory by kind of mapping
};

struct sample_outline sample_outline_of(const struct lh_sample *sample);

struct gauge {
    int64_t process;             // 0 if it is unknown
    int64_t last_sample_unix_ms; // no sample of it is later; -1 at first
    const char
        *service; // NULL if its next sample may wait. The first does not: queries start there
};

/// The first saves the second a round trip. That must follow, before anything changes the gauge.
/// With `only_id` the gauge itself is not read, and is given as if any sample may wait.
LH_MUST_USE struct lh_error *store_expect_gauge(struct transaction *tx, const char *node,
                                                uint64_t key, bool only_id);
LH_MUST_USE struct lh_error *store_find_gauge(struct transaction *tx, struct lh_arena *arena,
                                              const char *node, uint64_t key, bool only_id,
                                              struct gauge *gauge);

/// Takes a sample's sizes. `places` has the bits of bundles to add, or is 0 if none of the
/// process's samples waits.
LH_MUST_USE struct lh_error *store_move_gauge(struct transaction *tx, int64_t process,
                                              int64_t time_unix_ms,
                                              const struct sample_outline *outline,
                                              uint64_t places);

LH_MUST_USE struct lh_error *store_raise_peak(struct transaction *tx, const char *node,
                                              uint64_t key, int64_t peak_bytes);

/// Its samples that waited have been filed.
LH_MUST_USE struct lh_error *store_clear_places(struct transaction *tx, int64_t process);

/// `heir` has been given the samples of `process`.
LH_MUST_USE struct lh_error *store_hand_down_gauge(struct transaction *tx, int64_t process,
                                                   int64_t heir);

LH_MUST_USE struct lh_error *store_drop_gauge(struct transaction *tx, int64_t process);

/// For a statement's FROM, after the table of processes.
#define AND_GAUGE " LEFT JOIN gauge ON gauge.process = id "
