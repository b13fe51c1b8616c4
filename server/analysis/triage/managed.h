// What a managed runtime's counters say of a process's growth.
//
// Most of them change only when the collector runs. So a flat one shows a flat heap only as far as
// there were collections, and growth after the last of them cannot be called native.
#pragma once

#include "server/analysis/triage/indicator.h"

struct managed_heap {
    const char *name;   // NULL if the process has no such counters
    struct curve curve; // as it was read
    bool is_current;    // or else it dates from the last collection
};

struct managed_heap managed_heap_of(struct chart *chart);

struct managed_gain {
    double heap;   // of its floor
    double free;   // that the collector has committed beyond that
    bool is_stale; // too few collections ran to show the rest, so these are only the least
};

/// Over the span of a steady rise of private memory.
struct managed_gain managed_gain_along(struct chart *chart, const struct managed_heap *heap,
                                       const struct rise *growth);

struct managed_fall {
    double bytes;
    bool is_partly_returned; // private memory fell too, but by much less
};

/// How far the heap has fallen, for good, with private memory staying up; zeros if it has not.
struct managed_fall managed_fall_of(const struct managed_heap *heap, struct curve private_bytes);

/// Whether its counters show that no full collection has run since then.
bool managed_lacks_full_collection(struct chart *chart, double since_s);
