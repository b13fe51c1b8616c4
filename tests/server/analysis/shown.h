// The reply of `show` for a simulated fleet.
#pragma once

#include "server/analysis/show/show.h"
#include "tests/server/analysis/simulator.h"

/// Of the first finding with the function in its frames.
static inline Lh__ShowReply *show_through(const struct lh_fleet *fleet, const char *function,
                                          uint32_t limit)
{
    const Lh__Finding *finding = finding_through(judge(fleet), function);
    assert_non_null(finding);
    Lh__ShowQuery query = LH__SHOW_QUERY__INIT;
    query.id = finding->id;
    query.limit = limit;
    Lh__ShowReply *reply = NULL;
    assert_ok(show_compute(test_arena(), fleet, &query, &reply));
    assert_non_null(reply);
    return reply;
}

/// Six hours of processes that began at most two hours before.
static inline struct world afternoon_of(int nodes)
{
    return (struct world){
        .nodes = nodes, .snapshots = 25, .window_s = 21600, .youngest_s = 3600, .oldest_s = 7200};
}
