// The counters of .NET processes. Each has one trace, which stays open since opening one costs the
// process far more than a round of counters. Nothing here waits. Times are boot times.
#pragma once

#include "agent/collect/dotnet/diagnostics.h"
#include "base/vector.h"
#include "proto/sample.h"

#define RUNTIMES_KEY "dotnet-counters"

enum { RUNTIMES_MOST_TRACES = 128 };

struct runtime;

/// Zeroed, it is switched off. It must outlive its runtimes.
struct runtimes {
    int64_t period_ms; // between rounds of counters; 0 while it is off
    int epoll;         // of the traces
    size_t open_traces;
    LH_VECTOR(struct runtime *) all;
    int64_t due_ms; // for runtimes_work, while there are any
};

LH_MUST_USE struct lh_error *runtimes_switch_on(struct runtimes *runtimes, int64_t interval_ms);
void runtimes_deinit(struct runtimes *runtimes);

/// Call when `epoll` is readable or its time has come. It reads, and opens traces again.
void runtimes_work(struct runtimes *runtimes, int64_t now_ms);
int64_t runtimes_due_ms(const struct runtimes *runtimes);

/// Each that was sampled since then owes a round that is newer than now. False if none was.
bool runtimes_ask_fresh(struct runtimes *runtimes, int64_t sampled_since_ms, int64_t now_ms);

/// A debt ends with the round or with the trace, and lapses soon after a period.
bool runtimes_owe_fresh(const struct runtimes *runtimes);

/// Opens its trace, if it can. NULL if there is no memory.
struct runtime *runtime_create(struct runtimes *runtimes, struct dotnet_process process,
                               int64_t now_ms);
void runtime_destroy(struct runtime *runtime);

/// Why it gives no counters, and after a semicolon what to do; or NULL.
const char *runtime_reason(const struct runtime *runtime);

/// Adds the latest round, if its trace is open.
void runtime_sample(struct runtime *runtime, int64_t now_ms, struct lh_sample *sample);

/// Whether its heap or its reason has changed since it was sampled.
bool runtime_has_news(const struct runtime *runtime);
