#include "server/api/export.h"

#include "server/analysis/lead.h"
#include "server/analysis/weigh.h"
#include "server/api/counter_loading.h"
#include "server/api/dossier.h"
#include "server/api/heap.h"
#include "server/api/show.h"
#include "server/formats/export/export.h"
#include "server/formats/export/flame_tree.h"

struct order {
    const struct asking *asking;
    const Lh__ExportQuery *query;
    const struct export_format *format; // NULL for a call tree
    const Lh__FlameQuery *flame_query;
    Lh__Finding *finding;
    Lh__ExportReply **reply;
    Lh__FlameReply **flame;
};

static struct lh_error *deliver(const struct order *order, const struct lh_weighing *weighing)
{
    struct lh_arena *arena = order->asking->arena;
    return order->format ? export_reply(arena, order->format, weighing, order->reply)
                         : flame_tree(arena, weighing, order->flame_query, order->flame);
}

static bool wants_history(const struct order *order)
{
    return order->format && order->format->holds_history;
}

static struct lh_error *export_lead(void *context, const struct lead *lead)
{
    const struct order *order = context;
    struct lh_arena *arena = order->asking->arena;
    struct lh_weighing weighing = {0};
    LH_TRY(weigh_finding(arena, lead, order->finding->id, &weighing));
    return deliver(order, &weighing);
}

static struct lh_error *export_diff(const struct order *order, Lh__DiffQuery *diff)
{
    struct lh_arena *arena = order->asking->arena;
    LH_AUTO(compared_deinit) struct compared compared = compared_init();
    diff->has_kind = order->query->has_kind;
    LH_TRY(load_compared(order->asking, diff, &compared));
    if (!order->query->has_kind)
        diff->kind = usual_kind(compared.later ? compared.later : &compared.before.fleet);
    struct lh_weighing weighing = {0};
    LH_TRY(weigh_diff(arena, &compared.before.fleet, compared.later, diff, &weighing));
    LH_TRY(compared_add_notes(&compared, arena, &weighing.notes, &weighing.n_notes));
    return deliver(order, &weighing);
}

static struct lh_error *load(const struct order *order, struct loaded *loaded)
{
    const Lh__ExportQuery *query = order->query;
    if (order->format && order->format->is_of_counters) {
        LH_TRY(loaded_take_turn(order->asking, loaded));
        struct counter_plan plan = {.choice.select = query->select, .most_samples = INT32_MAX};
        return load_counters(order->asking, &plan, loaded);
    }
    if (query->n_snapshot_ids)
        return load_snapshot(order->asking, query->snapshot_ids[0], SIDE_OF(query), loaded);
    if (!wants_history(order)) {
        struct load_plan plan = top_plan(query->select, query->all, SIDE_OF(query));
        return load_selection(order->asking, &plan, loaded);
    }
    LH_TRY(load_selection(
        order->asking, &(struct load_plan){.choice.select = query->select, .side = SIDE_OF(query)},
        loaded));
    // A copy that lacks some processes would be taken for the whole.
    return loaded->processes_left_out ? lh_error_no_memory() : NULL;
}

static struct lh_error *export_snapshots(const struct order *order)
{
    struct lh_arena *arena = order->asking->arena;
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    LH_TRY(load(order, &loaded));
    struct lh_weighing weighing = {.excerpts[0] = loaded.fleet};
    Lh__Kind kind = order->query->has_kind ? order->query->kind : usual_kind(&loaded.fleet);
    if (!wants_history(order))
        LH_TRY(weigh_latest(arena, &loaded.fleet, kind, &weighing));
    LH_TRY(loaded_add_notes(&loaded, arena, &weighing.notes, &weighing.n_notes));
    return deliver(order, &weighing);
}

static struct lh_error *export_finding(struct order *order)
{
    const struct asking *asking = order->asking;
    const char *id = order->query->finding_id;
    struct leaks_observer observer = {export_lead, order};
    Lh__Selection select = *order->query->select;
    struct lh_error *err = visit_finding(asking, &select, id, observer, &order->finding);
    if (!err)
        return NULL;
    LH_TRY(look_back(asking, id, err, &select));
    return visit_finding(asking, &select, id, observer, &order->finding);
}

static struct lh_error *fulfil(struct order *order)
{
    LH_TRY(weigh_check(order->query));
    if (order->query->finding_id)
        return export_finding(order);
    Lh__DiffQuery diff;
    return weigh_wants_diff(order->query, &diff) ? export_diff(order, &diff)
                                                 : export_snapshots(order);
}

struct lh_error *answer_export(const struct asking *asking, const Lh__ExportQuery *query,
                               Lh__ExportReply **reply)
{
    struct order order = {.asking = asking, .query = query, .reply = reply};
    LH_TRY(export_format_named(query->format ? query->format : "lines", &order.format));
    LH_TRY(export_check(order.format, query));
    return order.format->write ? fulfil(&order) : answer_dossier(asking, query, reply);
}

struct lh_error *answer_flame(const struct asking *asking, const Lh__FlameQuery *query,
                              Lh__FlameReply **reply)
{
    LH_TRY(flame_tree_check(query));
    Lh__ExportQuery same = LH__EXPORT_QUERY__INIT;
    same.select = query->select;
    same.kind = query->kind;
    same.has_kind = query->has_kind;
    LH_PB_SET(&same, all, query->all);
    same.snapshot_ids = query->snapshot_ids;
    same.n_snapshot_ids = query->n_snapshot_ids;
    LH_PB_SET(&same, diff, query->diff);
    same.from_version = query->from_version;
    same.to_version = query->to_version;
    same.finding_id = query->finding_id;
    return fulfil(
        &(struct order){.asking = asking, .query = &same, .flame_query = query, .flame = reply});
}
