#include "server/api/show.h"

#include "base/calendar.h"
#include "base/text.h"
#include "server/analysis/show/show.h"
#include "server/api/allocators.h"
#include "server/api/finding_ids.h"
#include "server/api/findings.h"
#include "server/api/heap.h"
#include "server/store/findings.h"

static struct lh_error *recall(const struct asking *asking, const char *prefix,
                               lh_known_findings *remembered)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    return store_findings_like(&tx, asking->arena, prefix, remembered);
}

/// A known id names its service, so no other need be judged.
static struct lh_error *narrow(const lh_known_findings *remembered, Lh__Selection *select)
{
    if (remembered->count != 1)
        return NULL;
    const struct lh_known_finding *known = remembered->items;
    if (select->service && !lh_text_equal(select->service, known->service))
        return lh_error_new(LH_NOT_FOUND, "finding %s is of the service %s, not of %s",
                            finding_id_text(known->id).text, known->service, select->service);
    select->service = (char *)known->service;
    return NULL;
}

static struct lh_error *add_first_seen(const struct asking *asking, Lh__ShowReply *reply)
{
    lh_known_findings known = {0};
    LH_TRY(recall(asking, reply->finding->id, &known));
    if (known.count)
        LH_PB_SET(reply, first_seen_unix_ms, known.items->first_seen_unix_ms);
    return NULL;
}

/// Loads the fleet that `showing` points to, judges it, and gives its findings their lasting ids.
static struct lh_error *judge(const struct asking *asking, struct loaded *loaded,
                              struct showing *showing, lh_known_findings *remembered,
                              char **warning)
{
    struct lh_label prefix;
    LH_TRY(lookup_parse(showing->query->id, &prefix));
    LH_TRY(recall(asking, prefix.text, remembered));
    Lh__Selection select = *showing->query->select;
    LH_TRY(narrow(remembered, &select));

    struct load_plan plan = verdict_plan(&select);
    LH_TRY(load_selection(asking, &plan, loaded));
    LH_TRY(show_judge(showing));
    return finding_ids_assign(asking->api->store, asking->arena, &showing->sightings,
                              showing->leaks->until_unix_ms, warning);
}

struct lh_error *visit_finding(const struct asking *asking, const Lh__Selection *select,
                               const char *id, struct leaks_observer observer,
                               Lh__Finding **finding)
{
    Lh__ShowQuery query = LH__SHOW_QUERY__INIT;
    query.select = (Lh__Selection *)select;
    query.id = (char *)id;
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    struct showing showing = {.arena = asking->arena, .fleet = &loaded.fleet, .query = &query};
    lh_known_findings remembered = {0};
    LH_TRY(judge(asking, &loaded, &showing, &remembered, &(char *){NULL}));
    size_t index;
    LH_TRY(lookup_find(showing.prefix.text, &showing.sightings, &remembered, &index));
    *finding = showing.sightings.items[index].finding;
    return show_revisit(&showing, index, observer);
}

static struct lh_error *find_last_showing(const struct asking *asking, const char *id,
                                          Lh__Selection *select)
{
    struct lh_label prefix;
    LH_TRY(lookup_parse(id, &prefix));
    lh_known_findings known = {0};
    LH_TRY(recall(asking, prefix.text, &known));
    if (known.count == 1)
        LH_PB_SET(select, until_unix_ms, known.items->judged_until_unix_ms);
    return NULL;
}

struct lh_error *look_back(const struct asking *asking, const char *id, struct lh_error *err,
                           Lh__Selection *select)
{
    if (err->code != LH_NOT_FOUND || select->has_since_unix_ms || select->has_until_unix_ms)
        return err;
    struct lh_error *failure = find_last_showing(asking, id, select);
    if (!failure && !select->has_until_unix_ms)
        return err;
    lh_error_free(err);
    return failure;
}

static struct lh_error *show(const struct asking *asking, const Lh__ShowQuery *query,
                             Lh__ShowReply **reply)
{
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    struct showing showing = {.arena = asking->arena, .fleet = &loaded.fleet, .query = query};
    lh_known_findings remembered = {0};
    char *warning;
    LH_TRY(judge(asking, &loaded, &showing, &remembered, &warning));
    LH_TRY(show_finish(&showing, &remembered, reply));
    if (warning)
        LH_TRY_ALLOC(LH_PB_ADD(asking->arena, *reply, notes, warning));
    LH_TRY(add_first_seen(asking, *reply));
    LH_TRY(allocators_add(asking, *reply));
    LH_TRY(findings_add_states(asking, &(*reply)->finding, 1));
    return loaded_add_notes(&loaded, asking->arena, &(*reply)->notes, &(*reply)->n_notes);
}

struct lh_error *answer_show(const struct asking *asking, const Lh__ShowQuery *query,
                             Lh__ShowReply **reply)
{
    struct lh_error *err = show(asking, query, reply);
    if (!err)
        return NULL;
    Lh__Selection select = *query->select;
    LH_TRY(look_back(asking, query->id, err, &select));
    Lh__ShowQuery earlier = *query;
    earlier.select = &select;
    LH_TRY(show(asking, &earlier, reply));
    // A limit that it neared then is no longer ahead.
    (*reply)->forecast = NULL;
    (*reply)->finding->has_seconds_to_limit = false;
    (*reply)->finding->limit_node = NULL;
    LH_TRY_ALLOC(LH_PB_SAY(asking->arena, *reply, notes,
                           "It no longer shows in the latest snapshots. This is as it was at %s.",
                           lh_format_rfc3339(select.until_unix_ms / 1000 * 1000).text));
    return NULL;
}
