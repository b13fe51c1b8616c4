// Fills a store with the history of a synthetic service, with no server, by ingest's own code.
// Rows lie in the order in which a fleet would have sent them, and the stacks have their names.
#pragma once

#include "server/store/store.h"

/// A field that is 0 gets the default beside it.
struct fill_plan {
    const char *service; // its nodes are SERVICE-0, SERVICE-1 and so on, each with one process
    size_t processes;
    int64_t snapshots;     // of each
    int64_t interval_ms;   // a minute
    int64_t last_unix_ms;  // now
    int64_t first_age_ms;  // one interval
    size_t stacks;         // 2,000 with live blocks; at least 100
    size_t distinct_heaps; // 16, which the processes share; a snapshot of each takes about 1 ms
    size_t healthy_heaps;  // the first so many of those have no leak; none
    size_t bystanders;     // processes with no probe on each node; none
    int64_t leak_bytes_per_hour;  // 2 MiB in PROGRAM_LEAKING_FUNCTION; below 0 for no leak
    const char *leaking_function; // in place of that one
    const char *version;          // 1.0
    const char *node_prefix;      // in place of SERVICE in the nodes' names
    size_t first_node;            // the number of its first node; 0
    int run;                      // another number gives the same nodes new processes
    bool ends;                    // the processes end at their last snapshots
    int64_t room_bytes;           // that each has at first, below its cgroup's limit; no limit
    /// If set, it is called once each of the last `watched_steps` rounds of reports is committed.
    struct lh_error *(*watch)(void *watcher);
    void *watcher;
    int64_t watched_steps;
};

LH_MUST_USE struct lh_error *fill_store(struct store *store, struct fill_plan plan);
