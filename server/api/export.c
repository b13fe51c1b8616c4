#include "server/api/export.h"

#include "server/analysis/lead.h"
#include "server/analysis/weigh.h"
#include "server/api/heap.h"
#include "server/api/show.h"
#include "server/formats/export/export.h"

struct order {
    const struct asking *asking;
    const Lh__ExportQuery *query;
    const struct export_format *format;
    Lh__Finding *finding;
    Lh__ExportReply **reply;
};

static struct lh_error *export_lead(void *context, const struct lead *lead)
{
    const struct order *order = context;
    struct lh_arena *arena = order->asking->arena;
    struct lh_weighing weighing = {0};
    LH_TRY(weigh_finding(arena, lead, order->finding->id, &weighing));
    return export_reply(arena, order->format, &weighing, order->reply);
}

static struct lh_error *export_diff(const struct order *order, const Lh__DiffQuery *diff)
{
    struct lh_arena *arena = order->asking->arena;
    LH_AUTO(compared_deinit) struct compared compared = compared_init();
    LH_TRY(load_compared(order->asking, diff, &compared));
    struct lh_weighing weighing = {0};
    LH_TRY(weigh_diff(arena, &compared.before.fleet, compared.later, diff, &weighing));
    LH_TRY(compared_add_notes(&compared, arena, &weighing.notes, &weighing.n_notes));
    return export_reply(arena, order->format, &weighing, order->reply);
}

static struct lh_error *load(const struct order *order, struct loaded *loaded)
{
    const Lh__ExportQuery *query = order->query;
    if (query->n_snapshot_ids)
        return load_snapshot(order->asking, query->snapshot_ids[0], loaded);
    if (!order->format->holds_history) {
        struct load_plan plan = top_plan(query->select, query->all);
        return load_selection(order->asking, &plan, loaded);
    }
    LH_TRY(
        load_selection(order->asking, &(struct load_plan){.choice.select = query->select}, loaded));
    // A copy that lacks some processes would be taken for the whole.
    return loaded->processes_left_out ? lh_error_no_memory() : NULL;
}

static struct lh_error *export_snapshots(const struct order *order)
{
    struct lh_arena *arena = order->asking->arena;
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    LH_TRY(load(order, &loaded));
    struct lh_weighing weighing = {.excerpts[0] = loaded.fleet};
    if (!order->format->holds_history)
        LH_TRY(weigh_latest(arena, &loaded.fleet, order->query->kind, &weighing));
    LH_TRY(loaded_add_notes(&loaded, arena, &weighing.notes, &weighing.n_notes));
    return export_reply(arena, order->format, &weighing, order->reply);
}

struct lh_error *answer_export(const struct asking *asking, const Lh__ExportQuery *query,
                               Lh__ExportReply **reply)
{
    struct order order = {.asking = asking, .query = query, .reply = reply};
    LH_TRY(export_format_named(query->format ? query->format : "lines", &order.format));
    LH_TRY(weigh_check(query));
    if (query->finding_id)
        return visit_finding(asking, query->select, query->finding_id,
                             (struct leaks_observer){export_lead, &order}, &order.finding);
    Lh__DiffQuery diff;
    return weigh_wants_diff(query, &diff) ? export_diff(&order, &diff) : export_snapshots(&order);
}
