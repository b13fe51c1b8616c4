// Services with planted leaks among healthy stacks, and how the verdicts on them score. The
// property tests and the benchmark share them.
#pragma once

#include "tests/server/analysis/simulator.h"

enum { TRIAL_FLEETS = 11, TRIAL_LEAKS = 12, TRIAL_HEALTHY = 11 };

/// Zeroed, it is empty. Only the verdict `leak` counts.
struct score {
    int planted[TRIAL_LEAKS], found[TRIAL_LEAKS];
    int alarms[TRIAL_HEALTHY];
    int healthy;  // sites planted
    int repeated; // further findings for a bug already found
    /// Of the leaks found whose true rate is known.
    LH_VECTOR(double) rate_errors;
    int covered; // by the interval
};

const char *trial_fleet_name(int fleet);
const char *trial_leak_name(int leak);
const char *trial_healthy_name(int kind);

/// Adds one service's result to `score`, which keeps its memory in the test's arena.
void trial_run(int fleet, uint64_t seed, struct score *score);

/// Adds 400 MB a week on heaps of 40 GB. Gives whether it ranked first, as the only leak.
bool trial_run_headline(int snapshots, uint64_t seed);

struct totals {
    int planted, found, false_alarms;
    double precision, recall, median_rate_error, coverage;
};

struct totals score_totals(struct score *score);
