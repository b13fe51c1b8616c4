// The figures of a managed heap, from the events of the runtime's counters. The runtime sends all
// of its counters each period, one event each. Pure.
#pragma once

#include "agent/collect/dotnet/nettrace.h"

/// The provider is managed code. Unlike DOTNET_RUNTIME_PROVIDER, listening to it does not make the
/// runtime leave the names of types out of heap graphs.
#define FIGURES_PROVIDER "System.Runtime"

enum figure {
    FIGURE_HEAP, // current
    FIGURE_GEN0, // these six date from the last collection
    FIGURE_GEN1,
    FIGURE_GEN2,
    FIGURE_LARGE,
    FIGURE_PINNED,
    FIGURE_COMMITTED,
    FIGURE_GEN0_COLLECTIONS, // totals of all rounds
    FIGURE_GEN1_COLLECTIONS,
    FIGURE_GEN2_COLLECTIONS,
    FIGURE_COUNT,
};

/// Zeroed, it has seen nothing.
struct figures {
    int64_t values[FIGURE_COUNT]; // of the latest whole round; sizes are in bytes
    uint64_t rounds;
    int64_t coming[FIGURE_COUNT];
    unsigned have_come; // a bit for each of those
};

/// A nettrace_event_fn, whose owner is the figures.
nettrace_event_fn figures_take_event;
