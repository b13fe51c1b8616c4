// Finds which blocks of a core's heap are lost, and who holds the rest. It is conservative: any
// aligned word that points into a block holds it.
#pragma once

#include "agent/core/core.h"
#include "proto/pb.h"

struct perf_map;

struct scan_options {
    uint32_t most_stacks;
    struct perf_map *perf_map; // NULL for none
};

/// A damaged heap gives a result that is marked partial. LH_UNSUPPORTED, with what to do instead,
/// if its blocks cannot be listed. It needs no system call but for memory, memfd_create and I/O on
/// that descriptor, and what the perf map needs.
LH_MUST_USE struct lh_error *heap_scan(struct lh_arena *arena, const struct core *core,
                                       struct scan_options options, Lh__HeapScan **result);
