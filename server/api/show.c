#include "server/api/show.h"

#include "base/text.h"
#include "server/analysis/show/show.h"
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

struct lh_error *answer_show(const struct asking *asking, const Lh__ShowQuery *query,
                             Lh__ShowReply **reply)
{
    struct lh_label prefix;
    LH_TRY(lookup_parse(query->id, &prefix));
    lh_known_findings remembered = {0};
    LH_TRY(recall(asking, prefix.text, &remembered));
    Lh__Selection select = *query->select;
    LH_TRY(narrow(&remembered, &select));

    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    struct load_plan plan = verdict_plan(&select);
    LH_TRY(load_selection(asking, &plan, &loaded));
    struct showing showing = {.arena = asking->arena, .fleet = &loaded.fleet, .query = query};
    LH_TRY(show_judge(&showing));
    char *warning;
    LH_TRY(finding_ids_assign(asking->api->store, asking->arena, &showing.sightings,
                              showing.leaks->until_unix_ms, &warning));
    LH_TRY(show_finish(&showing, &remembered, reply));
    if (warning)
        LH_TRY_ALLOC(LH_PB_ADD(asking->arena, *reply, notes, warning));
    LH_TRY(add_first_seen(asking, *reply));
    LH_TRY(findings_add_states(asking, &(*reply)->finding, 1));
    return loaded_add_notes(&loaded, asking->arena, &(*reply)->notes, &(*reply)->n_notes);
}
