#include "server/analysis/show/show.h"

#include "base/text.h"
#include "server/analysis/show/blocks.h"
#include "server/analysis/show/limit.h"
#include "server/analysis/show/neighbours.h"
#include "server/analysis/show/timeline.h"

struct lh_error *show_describe(struct lh_arena *arena, const struct lead *lead, uint32_t limit,
                               Lh__ShowReply **described)
{
    Lh__ShowReply *reply = *described = lh_pb_new(arena, &lh__show_reply__descriptor);
    LH_TRY_ALLOC(reply);
    LH_AUTO(holdings_deinit) struct holdings holdings = {0};
    LH_TRY(holdings_gather(lead, &holdings));
    if (holdings.are_of_ended)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "No running process holds any of it, so ages, sizes and callers are "
                               "of those that have ended."));
    LH_TRY(timeline_draw(arena, lead, limit, &reply->timeline));
    LH_TRY(limit_forecast(arena, lead, &reply->forecast));
    LH_TRY(blocks_by_age(arena, &holdings, reply));
    LH_TRY(blocks_by_size(arena, &holdings, reply));
    return neighbours_list(arena, lead, &holdings, limit, reply);
}

static struct lh_error *judge(struct showing *showing, struct leaks_observer observer,
                              Lh__LeaksReply **reply)
{
    Lh__LeaksQuery query = LH__LEAKS_QUERY__INIT;
    query.select = showing->query->select;
    return leaks_judge_observed(showing->arena, showing->fleet, &query, observer, reply);
}

/// Most findings keep the id that they come with, which saves judging the fleet a second time.
static struct lh_error *visit_all(void *context, const struct lead *lead)
{
    struct showing *showing = context;
    struct sighting sighting;
    Lh__ShowReply *details = NULL;
    LH_TRY(sighting_of(showing->arena, lead, &sighting));
    if (lh_text_starts_with(lead->finding->id, showing->prefix.text))
        LH_TRY(show_describe(showing->arena, lead, showing->query->limit, &details));
    LH_TRY_ALLOC(LH_PUSH(showing->arena, &showing->sightings, sighting) &&
                 LH_PUSH(showing->arena, &showing->details, details));
    return NULL;
}

struct lh_error *show_judge(struct showing *showing)
{
    LH_TRY(lookup_parse(showing->query->id, &showing->prefix));
    return judge(showing, (struct leaks_observer){visit_all, showing}, &showing->leaks);
}

struct revisit {
    struct leaks_observer observer;
    size_t wanted, passed;
};

static struct lh_error *visit_one(void *context, const struct lead *lead)
{
    struct revisit *revisit = context;
    if (revisit->passed++ != revisit->wanted)
        return NULL;
    return revisit->observer.visit(revisit->observer.context, lead);
}

struct lh_error *show_revisit(struct showing *showing, size_t index, struct leaks_observer observer)
{
    struct revisit revisit = {.observer = observer, .wanted = index};
    Lh__LeaksReply *same;
    return judge(showing, (struct leaks_observer){visit_one, &revisit}, &same);
}

struct late_details {
    const struct showing *showing;
    Lh__ShowReply **details;
};

static struct lh_error *describe_late(void *context, const struct lead *lead)
{
    const struct late_details *late = context;
    return show_describe(late->showing->arena, lead, late->showing->query->limit, late->details);
}

struct lh_error *show_finish(struct showing *showing, const lh_known_findings *remembered,
                             Lh__ShowReply **reply)
{
    size_t index;
    LH_TRY(lookup_find(showing->prefix.text, &showing->sightings, remembered, &index));
    if (!showing->details.items[index]) {
        struct late_details late = {showing, &showing->details.items[index]};
        LH_TRY(show_revisit(showing, index, (struct leaks_observer){describe_late, &late}));
    }
    Lh__ShowReply *shown = *reply = showing->details.items[index];
    shown->finding = showing->sightings.items[index].finding;
    if (remembered->count && !lh_text_starts_with(shown->finding->id, showing->prefix.text))
        LH_TRY_ALLOC(LH_PB_SAY(showing->arena, shown, notes,
                               "In this selection and time range, %s is part of %s.",
                               finding_id_text(remembered->items[0].id).text, shown->finding->id));
    return NULL;
}

struct lh_error *show_compute(struct lh_arena *arena, const struct lh_fleet *fleet,
                              const Lh__ShowQuery *query, Lh__ShowReply **reply)
{
    struct showing showing = {.arena = arena, .fleet = fleet, .query = query};
    LH_TRY(show_judge(&showing));
    return show_finish(&showing, &(lh_known_findings){0}, reply);
}
