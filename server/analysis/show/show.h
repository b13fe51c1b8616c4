// The answer to `show`, in two steps, between which a server puts its own ids on the findings.
#pragma once

#include "proto/show.pb-c.h"
#include "server/analysis/identity/lookup.h"
#include "server/analysis/leaks.h"

/// Set the first three fields and zero the rest. The reply is in `arena` and borrows nothing.
struct showing {
    struct lh_arena *arena;
    const struct lh_fleet *fleet;
    const Lh__ShowQuery *query;

    struct lh_label prefix;
    Lh__LeaksReply *leaks;
    sighting_list sightings;
    LH_VECTOR(Lh__ShowReply *) details; // for each sighting; NULL where its id seemed another
};

/// Fills `leaks` and `sightings`.
LH_MUST_USE struct lh_error *show_judge(struct showing *showing);

/// Judges again, to show the observer what lies behind one of the sightings.
LH_MUST_USE struct lh_error *show_revisit(struct showing *showing, size_t index,
                                          struct leaks_observer observer);

/// `remembered` is as for lookup_find.
LH_MUST_USE struct lh_error *
show_finish(struct showing *showing, const lh_known_findings *remembered, Lh__ShowReply **reply);

/// All of a reply but its finding. `limit` is as in the query.
LH_MUST_USE struct lh_error *show_describe(struct lh_arena *arena, const struct lead *lead,
                                           uint32_t limit, Lh__ShowReply **described);

/// Both steps, where no ids are stored.
LH_MUST_USE struct lh_error *show_compute(struct lh_arena *arena, const struct lh_fleet *fleet,
                                          const Lh__ShowQuery *query, Lh__ShowReply **reply);
