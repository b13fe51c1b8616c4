// Walks /proc, and picks the processes that are worth searching for a ledger this time: those that
// are new or whose descriptors changed, and each of the others now and then.
#pragma once

#include "agent/collect/proc/procfs.h"
#include "base/vector.h"

enum { SCANNER_LONGEST_REST = 16 }; // in walks

/// What a walk saw of one process.
struct sighting {
    pid_t pid;
    uint32_t descriptors; // 0 if the kernel does not say
    uint32_t inode;       // of their folder
    uint32_t walks;       // since it was new or its descriptors changed
    int64_t cpu_ns;       // just before the rest was read
};

/// Zeroed, it has seen nothing.
struct scanner {
    LH_VECTOR(struct sighting) sightings; // in the order of /proc, which is by pid
    pid_t latest_pid;                     // before the walk that made them
    int64_t began_boot_ms;                // of that walk
    bool is_whole;                        // they are of the latest walk, and it left none out
};

void scanner_deinit(struct scanner *scanner);

/// False if the process has no ledger, not even an unfinished one.
typedef bool scanner_search_fn(void *context, pid_t pid);

/// A thorough walk picks every process.
LH_MUST_USE struct lh_error *scanner_walk(struct scanner *scanner, bool thorough,
                                          scanner_search_fn *search, void *context);
