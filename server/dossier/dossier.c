#include "server/dossier/dossier.h"

#include "base/text.h"
#include "server/analysis/diff.h"
#include "server/analysis/lead.h"
#include "server/analysis/show/show.h"
#include "server/analysis/top.h"
#include "server/analysis/weigh.h"
#include "server/formats/export/flame_tree.h"

enum { CASE_BOXES = 1000 };

static struct lh_error *draw_lead(struct lh_arena *arena, const struct lead *lead,
                                  Lh__FlameReply **flame)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = lh_arena_with_limit(arena->limit_bytes);
    struct lh_weighing weighing = {0};
    LH_TRY(weigh_finding(&scratch, lead, lead->finding->id, &weighing));
    // The tree would borrow these, and the finding's lasting id is not known yet.
    weighing.subject = "the finding";
    weighing.n_notes = 0;
    weighing.notes = NULL;
    Lh__FlameQuery query = LH__FLAME_QUERY__INIT;
    LH_PB_SET(&query, most_boxes, CASE_BOXES);
    return flame_tree(arena, &weighing, &query, flame);
}

static struct lh_error *open_case(void *context, const struct lead *lead)
{
    struct dossier *dossier = context;
    struct dossier_case opened = {.entrant = leaks_entrant(lead)};
    size_t ahead = 0;
    for (size_t i = 0; i < dossier->cases.count; i++)
        ahead += leaks_by_importance(&dossier->cases.items[i].entrant, &opened.entrant) < 0;
    if (ahead >= DOSSIER_CASES)
        return NULL;
    LH_TRY(show_describe(dossier->arena, lead, DOSSIER_LISTED, &opened.show));
    opened.show->finding = lead->finding;
    LH_TRY(draw_lead(dossier->arena, lead, &opened.flame));
    LH_TRY_ALLOC(LH_PUSH(dossier->arena, &dossier->cases, opened));
    return NULL;
}

struct leaks_observer dossier_observer(struct dossier *dossier)
{
    return (struct leaks_observer){open_case, dossier};
}

struct lh_error *dossier_set_leaks(struct dossier *dossier, Lh__LeaksReply *leaks)
{
    const struct dossier_case *opened = dossier->cases.items;
    size_t opened_count = dossier->cases.count;
    memset(&dossier->cases, 0, sizeof dossier->cases);
    dossier->leaks = leaks;
    for (size_t i = 0; i < LH_MIN(leaks->n_findings, (size_t)DOSSIER_CASES); i++)
        for (size_t j = 0; j < opened_count; j++)
            if (opened[j].show->finding == leaks->findings[i])
                LH_TRY_ALLOC(LH_PUSH(dossier->arena, &dossier->cases, opened[j]));
    return NULL;
}

struct lh_error *dossier_set_case(struct dossier *dossier, struct dossier_case only)
{
    dossier->service = only.show->finding->service;
    LH_TRY_ALLOC(LH_PUSH(dossier->arena, &dossier->cases, only));
    return NULL;
}

static struct lh_error *name_service(struct dossier *dossier, const struct lh_fleet *fleet)
{
    const char *service = fleet->processes.count ? fleet->processes.items[0].service : NULL;
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (!lh_text_equal(service, fleet->processes.items[i].service))
            return NULL;
    for (size_t i = 0; dossier->leaks && i < dossier->leaks->n_findings; i++)
        if (!lh_text_equal(service, dossier->leaks->findings[i]->service))
            return NULL;
    LH_TRY_ALLOC(!service || (dossier->service = lh_arena_strdup(dossier->arena, service)));
    return NULL;
}

struct lh_error *dossier_set_latest(struct dossier *dossier, const struct lh_fleet *fleet,
                                    Lh__Kind kind)
{
    Lh__TopQuery query = LH__TOP_QUERY__INIT;
    query.select = dossier->query->select;
    query.limit = DOSSIER_LISTED;
    LH_PB_SET(&query, kind, kind);
    LH_TRY(top_compute(dossier->arena, fleet, &query, &dossier->top));
    struct lh_weighing weighing = {0};
    LH_TRY(weigh_latest(dossier->arena, fleet, kind, &weighing));
    LH_TRY(flame_tree(dossier->arena, &weighing, NULL, &dossier->flame));
    return name_service(dossier, fleet);
}

struct lh_error *dossier_set_diff(struct dossier *dossier, const struct lh_fleet *before,
                                  const struct lh_fleet *after, Lh__DiffQuery query)
{
    query.limit = DOSSIER_LISTED;
    LH_TRY(diff_between(dossier->arena, before, after, &query, &dossier->diff));
    struct lh_weighing weighing = {0};
    LH_TRY(weigh_diff(dossier->arena, before, after, &query, &weighing));
    LH_TRY(flame_tree(dossier->arena, &weighing, NULL, &dossier->flame));
    return name_service(dossier, after ? after : before);
}
