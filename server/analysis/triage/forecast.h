// The first limit that steady rises will hit.
#pragma once

#include "server/analysis/triage/indicator.h"

#define RESOURCE(name) LH__FORECAST__RESOURCE__##name

struct forecast {
    Lh__Forecast__Resource resource;
    const char *set_by; // a constant; NULL while no limit is in sight
    double limit, used; // NaN where unknown
    double rate;        // per second
};

/// Keeps the sooner of the two.
void forecast_consider(struct forecast *first, struct forecast other);

/// Leaves `*told` alone if no limit is in sight.
LH_MUST_USE struct lh_error *forecast_tell(struct lh_arena *arena, const struct forecast *forecast,
                                           Lh__Forecast **told);

/// When a node's memory and swap are used up, at this rate.
struct forecast forecast_of_node(const struct lh_counters *node, double rate);
