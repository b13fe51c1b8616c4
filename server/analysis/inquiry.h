// Finds one service's bugs in one kind of memory, going from its oldest processes to its
// youngest, so that the old can vouch for what the young are still warming up.
#pragma once

#include "server/analysis/merge.h"

/// Set `fleet`, `service` and the catalog's kind, and zero the rest.
struct inquiry {
    const struct lh_fleet *fleet;
    const struct service *service;
    struct catalog catalog; // its arena holds the rest
    struct callers callers;
    /// What grows, and after that, by the function to blame, what is level.
    LH_VECTOR(struct bug) bugs;
    size_t *bug_of_path; // or TRACK_NONE
};

void inquiry_deinit(struct inquiry *inquiry);

LH_MUST_USE struct lh_error *inquiry_run(struct inquiry *inquiry);

static inline const struct call_path *inquiry_path(const struct inquiry *inquiry,
                                                   const struct bug *bug)
{
    return &inquiry->catalog.paths.items[bug->paths.items[0]];
}

/// The key of the function to blame; 0 for a stack with no frames.
uint64_t inquiry_site(const struct inquiry *inquiry, const struct bug *bug);
