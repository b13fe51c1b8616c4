// The verdict: which call sites leak, judged from the survivors that all processes of a service
// pool. See docs/verdicts.md.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// Judges each service of `fleet` apart. The reply is in `arena` and borrows nothing.
LH_MUST_USE struct lh_error *leaks_judge(struct lh_arena *arena, const struct lh_fleet *fleet,
                                         const Lh__LeaksQuery *query, Lh__LeaksReply **reply);

struct lead; // see lead.h

/// Is shown what lies behind each finding, before they are ranked and cut to the query's limit.
struct leaks_observer {
    struct lh_error *(*visit)(void *context, const struct lead *lead);
    void *context;
};

LH_MUST_USE struct lh_error *leaks_judge_observed(struct lh_arena *arena,
                                                  const struct lh_fleet *fleet,
                                                  const Lh__LeaksQuery *query,
                                                  struct leaks_observer observer,
                                                  Lh__LeaksReply **reply);
