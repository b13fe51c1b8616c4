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
    ONE_BLOCK,    // likewise, but as one block of that weight
    FLUSHES,      // gathers for `period_s`, and is then freed on every node at once
    POOL,         // grows to the peak of a load with period `period_s`, and is kept
    // `amount` is the samples leaked a second.
    LEAKS,
    LEAKS_FROM,      // from time `period_s`
    LEAKS_WITH_LOAD, // which swings on every node alike, with period `period_s`
    LEAKS_IN_BURSTS, // on average every `period_s`
    DOUBLES,         // one block, reallocated at twice the size when full
};

struct source {
    const char *frames; // as for fixture_stack; sources may share them. NULL ends a list
    enum behaviour behaviour;
    double amount, period_s;
    int64_t only_nodes;       // unless 0, only so many nodes have it
    const char *only_version; // unless NULL
};

struct world {
    int nodes, snapshots;
    double window_s;
    double youngest_s, oldest_s;    // the range of uptimes when the window begins
    double off_from_s, off_until_s; // blocks born then are not sampled
    const char *version;
    double life_s;   // unless 0, the mean time after which a process is replaced
    double skew_s;   // the most that a node's clock is off
    double missing;  // the share of snapshots that never arrive
    double lopsided; // the busiest node has up to 1 + this times the amounts of the idlest
    int canaries;    // the last nodes, which run the version "next"
    bool no_cohorts;
    bool exact;
    bool attached; // each process ran long before its probe came
};

/// Adds the processes of each node.
void simulate(struct lh_fleet *fleet, uint64_t seed, struct world world,
              const struct source *sources);
#define SIMULATE(fleet, seed, world, ...)                                                          \
    simulate(fleet, seed, world, (const struct source[]){__VA_ARGS__, {.frames = NULL}})

/// From 0 to 1, moving the dice on.
double simulator_uniform(uint64_t *dice);

/// With no limit, in the test's arena.
Lh__LeaksReply *judge(const struct lh_fleet *fleet);

size_t count_verdicts(const Lh__LeaksReply *reply, Lh__Verdict verdict);

/// The first finding with the function in its frames, or NULL.
const Lh__Finding *finding_through(const Lh__LeaksReply *reply, const char *function);

/// Whether that finding exists and has this verdict.
bool has_verdict(const Lh__LeaksReply *reply, const char *function, Lh__Verdict verdict);
