// The frame to look at first. Some allocator wrappers are known by name (frames.h); the rest give
// themselves away by allocating for several unrelated callers.
#pragma once

#include "server/analysis/catalog.h"

/// How many callers each chain of innermost functions has in a set of paths. Zeroed, it is empty.
struct callers {
    struct lh_map counts;
};

void callers_deinit(struct callers *callers);
LH_MUST_USE struct lh_error *callers_add(struct callers *callers, const struct call_path *path);
LH_MUST_USE struct lh_error *callers_add_all(struct callers *callers,
                                             const struct catalog *catalog);

/// The innermost frame of `path` that is no wrapper. `all` includes the path. Callers that are
/// also in `related`, which may be NULL, are of the same bug and make nothing a wrapper.
uint32_t blame_frame(const struct call_path *path, const struct callers *all,
                     const struct callers *related);
