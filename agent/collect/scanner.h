// Walks /proc, and picks the processes that are worth searching for a ledger this time: those that
// are new or whose descriptors changed, and each of the others now and then.
#pragma once

#include "agent/collect/procfs.h"
#include "base/map.h"

enum { SCANNER_LONGEST_REST = 16 }; // in walks

/// Zeroed, it has seen nothing.
struct scanner {
    struct lh_map sightings; // by pid
};

void scanner_deinit(struct scanner *scanner);

/// False if the process has no ledger, not even an unfinished one.
typedef bool scanner_search_fn(void *context, pid_t pid);

/// A thorough walk picks every process.
LH_MUST_USE struct lh_error *scanner_walk(struct scanner *scanner, bool thorough,
                                          scanner_search_fn *search, void *context);
