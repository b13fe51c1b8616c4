// Stores the samples of counters that a report brings.
#pragma once

#include "base/vector.h"
#include "proto/wire.pb-c.h"
#include "server/store/counters/directory.h"
#include "server/store/counters/gauges.h"

struct reported_samples {
    const char *node;
    Lh__CounterReport *const *counters;
    const struct sample_outline *outlines; // one for each
    size_t count;
    struct directories *directories; // only if their bundle may stay unposted
};

typedef LH_VECTOR(uint64_t) process_keys;

/// Reads the node's directory now, so that its next samples need not.
LH_MUST_USE struct lh_error *
store_prepare_samples(struct transaction *tx, struct directories *directories, const char *node);

/// One that is there already changes nothing, nor does one from a time that has been thinned. One
/// of an unknown process is left out, and its key is added to `unknown`.
LH_MUST_USE struct lh_error *store_add_samples(struct transaction *tx, struct lh_arena *arena,
                                               const struct reported_samples *samples,
                                               process_keys *unknown);
