// What lies behind one finding: its call paths, and their rows in each process.
#pragma once

#include "base/hash.h"
#include "server/analysis/countdown.h"

/// Valid only during a visit, but for the finding, which is the reply's.
struct lead {
    Lh__Finding *finding;          // complete; a visitor may replace its id
    const struct inquiry *inquiry; // `service->subjects` are the processes judged
    const struct bug *bug;
    const struct extent *extent;
    const struct countdown *countdown; // it counts if the finding has `seconds_to_limit`
};

/// One of the `bug->paths.count` that were merged. The first is the finding's `frames`.
static inline const struct call_path *lead_path(const struct lead *lead, size_t index)
{
    return &lead->inquiry->catalog.paths.items[lead->bug->paths.items[index]];
}

/// The row's path if it is part of the finding, or NULL. The row is from one of the `snapshots` of
/// a subject.
static inline const struct call_path *lead_path_of_row(const struct lead *lead,
                                                       const struct lh_row *row)
{
    const struct inquiry *inquiry = lead->inquiry;
    if (row->kind != inquiry->catalog.kind)
        return NULL;
    size_t path = catalog_path_of(&inquiry->catalog, inquiry->fleet, row);
    return inquiry->bug_of_path[path] == (size_t)(lead->bug - inquiry->bugs.items)
               ? &inquiry->catalog.paths.items[path]
               : NULL;
}
