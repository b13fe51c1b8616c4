// Seeded fleets whose stacks are birth and death processes of sampled blocks, as a probe would
// report them. Times are in seconds, and the window begins at 0.
#pragma once

#include "server/analysis/leaks.h"
#include "tests/server/analysis/fixtures.h"

enum { SIMULATED_SAMPLE_BYTES = 512 * 1024 };

enum behaviour {
    // `amount` is the samples held.
    START_UP,     // allocated at once, and kept
    FILLS,        // fills evenly for `period_s`, and is kept
    WARMS_UP,     // fills ever more slowly, with time constant `period_s`
    QUEUE,        // each block lives for `period_s`
    RANDOM_CACHE, // full from the start; a block's mean life is `period_s`
    FOLLOWS_LOAD, // short-lived blocks, whose number swings with period `period_s`
    RELOADS,      // replaced on every node at once, every `period_s`
    ONE_OFF,      // allocated on every node at time `period_s`, and kept
    // `amount` is the samples leaked a second.
    LEAKS,
    LEAKS_FROM,      // from time `period_s`
    LEAKS_IN_BURSTS, // on average every `period_s`
    DOUBLES,         // one block, reallocated at twice the size when full
};

struct source {
    const char *frames; // as for fixture_stack; sources may share them. NULL ends a list
    enum behaviour behaviour;
    double amount, period_s;
};

struct world {
    int nodes, snapshots;
    double window_s;
    double youngest_s, oldest_s;    // the range of uptimes when the window begins
    double off_from_s, off_until_s; // blocks born then are not sampled
    bool no_cohorts;
    bool exact;
    const char *version;
};

/// Adds one process on each node.
void simulate(struct lh_fleet *fleet, uint64_t seed, struct world world,
              const struct source *sources);
#define SIMULATE(fleet, seed, world, ...)                                                          \
    simulate(fleet, seed, world, (const struct source[]){__VA_ARGS__, {.frames = NULL}})

/// With no limit, in the test's arena.
Lh__LeaksReply *judge(const struct lh_fleet *fleet);

size_t count_verdicts(const Lh__LeaksReply *reply, Lh__Verdict verdict);

/// The first finding with the function in its frames, or NULL.
const Lh__Finding *finding_through(const Lh__LeaksReply *reply, const char *function);

/// Whether that finding exists and has this verdict.
bool has_verdict(const Lh__LeaksReply *reply, const char *function, Lh__Verdict verdict);
