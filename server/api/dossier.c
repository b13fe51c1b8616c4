#include "server/api/dossier.h"

#include "base/clock.h"
#include "server/analysis/weigh.h"
#include "server/api/export.h"
#include "server/api/heap.h"
#include "server/api/show.h"
#include "server/dossier/html.h"

static struct lh_error *gather_finding(const struct asking *asking, struct dossier *dossier)
{
    Lh__ShowQuery show = LH__SHOW_QUERY__INIT;
    Lh__FlameQuery flame = LH__FLAME_QUERY__INIT;
    show.select = flame.select = dossier->query->select;
    show.id = flame.finding_id = dossier->query->finding_id;
    show.limit = DOSSIER_LISTED;
    struct dossier_case only = {0};
    LH_TRY(answer_show(asking, &show, &only.show));
    LH_TRY(answer_flame(asking, &flame, &only.flame));
    return dossier_set_case(dossier, only);
}

static struct lh_error *gather_diff(const struct asking *asking, Lh__DiffQuery *query,
                                    struct dossier *dossier)
{
    LH_AUTO(compared_deinit) struct compared compared = compared_init();
    query->has_kind = dossier->query->has_kind;
    LH_TRY(load_compared(asking, query, &compared));
    if (!dossier->query->has_kind)
        query->kind = usual_kind(compared.later ? compared.later : &compared.before.fleet);
    LH_TRY(dossier_set_diff(dossier, &compared.before.fleet, compared.later, *query));
    return compared_add_notes(&compared, asking->arena, &dossier->diff->notes,
                              &dossier->diff->n_notes);
}

static struct lh_error *gather_verdicts(const struct asking *asking, struct dossier *dossier)
{
    Lh__LeaksQuery query = LH__LEAKS_QUERY__INIT;
    query.select = dossier->query->select;
    query.limit = DOSSIER_FINDINGS;
    Lh__LeaksReply *leaks;
    LH_TRY(answer_leaks_observed(asking, &query, dossier_observer(dossier), &leaks));
    // The remarks then say why, and the advice for an empty fleet would mislead.
    if (!leaks->processes && dossier->query->n_remarks)
        leaks->n_notes = 0;
    return dossier_set_leaks(dossier, leaks);
}

static struct lh_error *gather_latest(const struct asking *asking, struct dossier *dossier)
{
    const Lh__ExportQuery *query = dossier->query;
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    struct load_plan plan = top_plan(query->select, query->all, SIDE_OF(query));
    LH_TRY(query->n_snapshot_ids ? load_snapshot(asking, query->snapshot_ids[0], plan.side, &loaded)
                                 : load_selection(asking, &plan, &loaded));
    Lh__Kind kind = query->has_kind ? query->kind : usual_kind(&loaded.fleet);
    LH_TRY(dossier_set_latest(dossier, &loaded.fleet, kind));
    return loaded_add_notes(&loaded, asking->arena, &dossier->top->notes, &dossier->top->n_notes);
}

static struct lh_error *gather(const struct asking *asking, struct dossier *dossier)
{
    Lh__DiffQuery diff;
    if (dossier->query->finding_id)
        return gather_finding(asking, dossier);
    if (weigh_wants_diff(dossier->query, &diff))
        return gather_diff(asking, &diff, dossier);
    if (!dossier->query->n_snapshot_ids)
        LH_TRY(gather_verdicts(asking, dossier));
    return gather_latest(asking, dossier);
}

struct lh_error *answer_dossier(const struct asking *asking, const Lh__ExportQuery *query,
                                Lh__ExportReply **reply)
{
    LH_TRY(weigh_check(query));
    struct dossier dossier = {
        .arena = asking->arena, .query = query, .made_unix_ms = lh_now_unix_ms()};
    LH_TRY(gather(asking, &dossier));
    return dossier_write_html(&dossier, reply);
}
