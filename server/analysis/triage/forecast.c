#include "server/analysis/triage/forecast.h"

#include <math.h>

#include "server/analysis/reply_values.h"

#define HORIZON_S (10 * 365 * 86400.0)

static double seconds_left(const struct forecast *forecast)
{
    return fmax(0, forecast->limit - forecast->used) / forecast->rate;
}

void forecast_consider(struct forecast *first, struct forecast other)
{
    if (other.limit > 0 && !isnan(other.used) && other.rate > 0 &&
        seconds_left(&other) < (first->set_by ? seconds_left(first) : HORIZON_S))
        *first = other;
}

struct lh_error *forecast_tell(struct lh_arena *arena, const struct forecast *forecast,
                               Lh__Forecast **told)
{
    if (!forecast->set_by)
        return NULL;
    LH_TRY_ALLOC(*told = lh_pb_new(arena, &lh__forecast__descriptor));
    (*told)->resource = forecast->resource;
    (*told)->set_by = (char *)forecast->set_by;
    (*told)->limit = whole(forecast->limit);
    (*told)->used = whole(forecast->used);
    (*told)->seconds_to_limit = whole(seconds_left(forecast));
    return NULL;
}

struct forecast forecast_of_node(const struct lh_counters *node, double rate)
{
    double swap = fmax(0, lh_counters_latest(node, LH_COUNTER_NODE_SWAP_TOTAL));
    double swapped = fmax(0, lh_counters_latest(node, LH_COUNTER_NODE_SWAP_USED));
    double total = lh_counters_latest(node, LH_COUNTER_NODE_TOTAL);
    double used = total - lh_counters_latest(node, LH_COUNTER_NODE_AVAILABLE);
    struct forecast first = {0};
    forecast_consider(&first, (struct forecast){RESOURCE(MEMORY), "the node", total + swap,
                                                used + swapped, rate});
    // Linux says whether it enforces this; Windows always does.
    if (lh_counters_latest(node, LH_COUNTER_NODE_COMMIT_IS_STRICT) != 0)
        forecast_consider(
            &first, (struct forecast){RESOURCE(MEMORY), "the node's commit limit",
                                      lh_counters_latest(node, LH_COUNTER_NODE_COMMIT_LIMIT),
                                      lh_counters_latest(node, LH_COUNTER_NODE_COMMITTED), rate});
    return first;
}
