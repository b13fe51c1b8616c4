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

/// What a finding is ranked by.
struct entrant {
    Lh__Finding *finding;
    bool may_only_seem_to_grow;
};

struct entrant leaks_entrant(const struct lead *lead);

/// Compares two entrants, for sorting: the more important comes first.
int leaks_by_importance(const void *left, const void *right);

/// A reply in the making, for services that are not all in memory at once. Set the first two
/// fields and zero the rest.
struct leaks_report {
    struct lh_arena *arena;
    struct leaks_observer observer;

    const struct lh_fleet *fleet; // the one being added
    Lh__LeaksReply *reply;
    struct lh_map ids, nodes;
    struct lh_arena scratch;
    LH_VECTOR(struct entrant) entrants;
};

void leaks_report_deinit(struct leaks_report *report);

/// No service may be in two fleets. It keeps nothing of the fleet.
LH_MUST_USE struct lh_error *leaks_report_add(struct leaks_report *report,
                                              const struct lh_fleet *fleet);

LH_MUST_USE struct lh_error *leaks_report_finish(struct leaks_report *report,
                                                 const Lh__LeaksQuery *query,
                                                 Lh__LeaksReply **reply);
