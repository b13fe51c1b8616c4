#include <math.h>

#include "server/api/findings.h"
#include "server/web/metrics/parts.h"

#define STATE(name) LH__FINDING__STATE__##name

static double growth_of(const Lh__TrackedFinding *tracked)
{
    return (double)tracked->finding->fleet_bytes_per_hour / 3600;
}

static double time_left_of(const Lh__TrackedFinding *tracked)
{
    return tracked->finding->has_seconds_to_limit ? (double)tracked->finding->seconds_to_limit
                                                  : NAN;
}

static double live_bytes_of(const Lh__TrackedFinding *tracked)
{
    return (double)tracked->finding->live_bytes;
}

static double nodes_of(const Lh__TrackedFinding *tracked)
{
    return (double)tracked->finding->nodes_growing;
}

static double last_seen_of(const Lh__TrackedFinding *tracked)
{
    return (double)tracked->last_seen_unix_ms / LH_SECOND_MS;
}

static const struct figure {
    const char *name, *help;
    double (*of)(const Lh__TrackedFinding *tracked); // NaN if it has none
} figures[] = {
    {"finding_growth_bytes_per_second", "How fast a finding grows, in the whole fleet.", growth_of},
    {"finding_time_to_limit_seconds",
     "How long it would take to use up a cgroup or a node, as of its last judgement.",
     time_left_of},
    {"finding_live_bytes", "What a finding holds, in the whole fleet.", live_bytes_of},
    {"finding_nodes_growing", "Nodes on which a finding grows.", nodes_of},
    {"finding_last_seen_timestamp_seconds", "When a finding was last judged to grow.",
     last_seen_of},
};

static struct lh_enum_name state_name(int state)
{
    return lh_pb_enum_name(&lh__finding__state__descriptor, state);
}

/// What can change stays out of the figures' labels, so that their series go on unbroken.
static void put_info(const Lh__Finding *finding, struct exposition *out)
{
    const char *function =
        finding->blame < finding->n_frames ? finding->frames[finding->blame]->function : NULL;
    exposition_sample(out,
                      LABELS({"id", finding->id}, {"service", finding->service},
                             {"kind", lh_pb_enum_name(&lh__kind__descriptor, finding->kind).text},
                             {"state", state_name(finding->state).text}, {"function", function}),
                      1);
}

static void put_each(Lh__TrackedFinding *const *live, size_t count, struct exposition *out)
{
    exposition_family(out, "finding_info", "gauge", "A finding's state and blamed function.");
    for (size_t i = 0; i < count; i++)
        put_info(live[i]->finding, out);
    for (const struct figure *figure = figures; figure < figures + LH_COUNT(figures); figure++) {
        exposition_family(out, figure->name, "gauge", figure->help);
        for (size_t i = 0; i < count; i++) {
            const Lh__Finding *finding = live[i]->finding;
            double value = figure->of(live[i]);
            if (!isnan(value))
                exposition_sample(out, LABELS({"id", finding->id}, {"service", finding->service}),
                                  value);
        }
    }
}

struct lh_error *metrics_of_findings(const struct asking *asking, struct exposition *out)
{
    Lh__FindingsListQuery query = LH__FINDINGS_LIST_QUERY__INIT;
    query.select = &(Lh__Selection)LH__SELECTION__INIT;
    LH_PB_SET(&query, all, true);
    Lh__FindingsListReply *list;
    LH_TRY(answer_findings_list(asking, &query, &list));
    double by_state[STATE(LAPSED) + 1] = {0};
    size_t live = 0;
    for (size_t i = 0; i < list->n_findings; i++) {
        Lh__Finding__State state = list->findings[i]->finding->state;
        by_state[state]++;
        if (state != STATE(FIXED) && state != STATE(LAPSED))
            list->findings[live++] = list->findings[i];
    }
    exposition_family(out, "findings", "gauge", "Tracked findings, by state.");
    for (int state = 0; state < (int)LH_COUNT(by_state); state++)
        exposition_sample(out, LABELS({"state", state_name(state).text}), by_state[state]);
    size_t count = LH_MIN(live, METRICS_MOST_FINDINGS);
    exposition_gauge(out, "findings_left_out",
                     "The least urgent findings, for which there was no room for series.",
                     (double)(live - count));
    put_each(list->findings, count, out);
    return NULL;
}
