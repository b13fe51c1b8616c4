// The perf map of a process: /tmp/perf-PID.map, where a JIT compiler lists its code as lines of
// "START SIZE NAME", in hex. Anyone may write to /tmp, so nothing about the file is trusted.
#pragma once

#include "agent/collect/process.h"
#include "proto/stack.h"

enum {
    PERF_MAP_MOST_READ_BYTES = 64 << 20, // of a longer file, only the end is read
    PERF_MAP_MOST_NAME_BYTES = 4 << 20,  // for one process; further functions stay unnamed
};

struct perf_map;

/// Borrows `process`. NULL if there is no memory.
LH_MUST_USE struct perf_map *perf_map_create(const struct process *process);
void perf_map_destroy(struct perf_map *map);

/// Opens the file that is there now, and keeps to it: the map then needs only fstat and pread.
void perf_map_settle(struct perf_map *map);

/// A number that changes with the file. 0 if there is none that the process could have written.
uint64_t perf_map_stamp(struct perf_map *map);

struct perf_map_query {
    uint64_t address;
    /// Set if the map has the address, from the last line that does. It lasts as long as the map.
    const struct lh_generated **answer;
};

/// Reads the file once for all the queries, which it sorts. Fails only for lack of memory.
LH_MUST_USE struct lh_error *perf_map_look_up(struct perf_map *map, struct perf_map_query *queries,
                                              size_t count);

/// About how much memory it holds.
size_t perf_map_bytes(const struct perf_map *map);
