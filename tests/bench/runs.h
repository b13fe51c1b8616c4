// Workloads, the ways to run them, and what a run used. Any run that goes wrong fails its part.
#pragma once

#include "tests/agent/probe/watched.h"

#define GLIBC "LD_PRELOAD="
#define JEMALLOC "LD_PRELOAD=libjemalloc.so.2"
#define TCMALLOC "LD_PRELOAD=libtcmalloc.so.4"

enum { REAL_PROGRAM_COUNT = 4, DEFAULT_SAMPLE_BYTES = 512 << 10, MOST_PAIRS = 99 };

struct workload {
    const char *name;
    const char *argv[8];
};

extern const struct workload real_programs[REAL_PROGRAM_COUNT];
struct workload hot_loop(void);

/// One side of a comparison.
struct side {
    const char *environment[3];
    int64_t sample_bytes; // the probe's mean; 0 for no probe
};

struct usage {
    double cpu_s; // user and system, with that of its children
    int64_t peak_resident_bytes;
};

struct watched run_start(const struct workload *workload, const struct side *side);

/// Waits for its end. If it has the probe, that must have sampled at its mean and lost nothing.
struct usage run_finish(struct watched *run, const struct side *side);

/// Starts tests/holder, and has it fill its heap.
struct watched run_holder(const struct side *side, int64_t mebibytes, int thread_count);

/// Of the live heap blocks in a ledger.
struct totals heap_totals(struct ledger_reader *ledger);

/// The number that follows `label` in `text`.
double number_after(const char *text, const char *label);

/// Sorts the values.
double median(double *values, size_t count);

/// Marks the running part as failed if the figure is over its limit, but lets it go on.
void expect_at_most(const char *what, double figure, double limit);

/// Ends every part: fails it if any figure was over its limit.
void assert_targets_met(void);

/// A benchmark's main: runs the parts that its words name, or all, and gives the exit status.
int run_named_parts(const struct CMUnitTest *parts, size_t count, int argc, char **argv);

/// The same for a table whose rows begin with their names. `run` gets a row as its state.
int run_table_of_parts(const void *table, size_t count, size_t row_bytes, CMUnitTestFunction run,
                       int argc, char **argv);
