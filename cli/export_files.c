#include "cli/export_files.h"

#include "cli/compared_files.h"
#include "cli/source.h"
#include "server/analysis/lead.h"
#include "server/analysis/selection.h"
#include "server/analysis/show/show.h"
#include "server/analysis/weigh.h"

struct wanted_lead {
    struct lh_arena *arena;
    const char *id;
    struct lh_weighing *weighing;
};

static struct lh_error *weigh_lead(void *context, const struct lead *lead)
{
    const struct wanted_lead *wanted = context;
    return weigh_finding(wanted->arena, lead, wanted->id, wanted->weighing);
}

static struct lh_error *find_and_weigh(struct lh_arena *arena, const struct lh_fleet *fleet,
                                       const Lh__ExportQuery *query, struct lh_weighing *weighing)
{
    Lh__ShowQuery show = LH__SHOW_QUERY__INIT;
    show.select = query->select;
    show.id = query->finding_id;
    struct showing showing = {.arena = arena, .fleet = fleet, .query = &show};
    LH_TRY(show_judge(&showing));
    size_t index;
    LH_TRY(lookup_find(showing.prefix.text, &showing.sightings, &(lh_known_findings){0}, &index));
    struct wanted_lead wanted = {arena, showing.sightings.items[index].finding->id, weighing};
    return show_revisit(&showing, index, (struct leaks_observer){weigh_lead, &wanted});
}

static struct lh_error *weigh_running(struct invocation *call, struct lh_fleet *fleet,
                                      struct lh_weighing *weighing)
{
    size_t ended = 0;
    if (!call->shared.all)
        LH_TRY(selection_prefer_running(fleet, &ended));
    if (ended)
        LH_TRY_ALLOC(LH_PB_SAY(&call->arena, weighing, notes,
                               "Left out %zu ended process%s, which --all includes.", ended,
                               ended == 1 ? "" : "es"));
    return weigh_latest(&call->arena, fleet, call->shared.kind, weighing);
}

static struct lh_error *export_diff(struct invocation *call, Lh__DiffQuery *diff,
                                    const struct export_format *format, Lh__ExportReply **reply)
{
    LH_AUTO(compared_files_deinit) struct compared_files files = {0};
    LH_TRY(compared_files_read(call, diff, &files));
    struct lh_weighing weighing = {0};
    LH_TRY(weigh_diff(&call->arena, &files.before, files.later, diff, &weighing));
    if (files.later && weighing.stacks.count) {
        char *note = two_files_settle_times(call, weighing.before_unix_ms, &weighing.after_unix_ms);
        LH_TRY_ALLOC(!note || LH_PB_ADD(&call->arena, &weighing, notes, note));
    }
    return export_reply(&call->arena, format, &weighing, reply);
}

static struct lh_error *export_counters(struct invocation *call, const struct export_format *format,
                                        Lh__ExportReply **reply)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    LH_TRY(source_read_counters(call, &fleet));
    return export_reply(&call->arena, format, &(struct lh_weighing){.excerpts[0] = fleet}, reply);
}

struct lh_error *export_files(struct invocation *call, const Lh__ExportQuery *query,
                              const struct export_format *format, Lh__ExportReply **reply)
{
    if (format->is_of_counters)
        return export_counters(call, format, reply);
    Lh__DiffQuery diff;
    if (weigh_wants_diff(query, &diff))
        return export_diff(call, &diff, format, reply);
    if (query->finding_id || !format->holds_history)
        call->file_use = query->finding_id ? FILES_FOR_RATES : FILES_FOR_LATEST;
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    LH_TRY(source_read(call, call->words.items, call->words.count, &fleet));
    struct lh_weighing weighing = {0};
    if (query->finding_id)
        LH_TRY(find_and_weigh(&call->arena, &fleet, query, &weighing));
    else if (format->holds_history)
        weighing.excerpts[0] = fleet;
    else
        LH_TRY(weigh_running(call, &fleet, &weighing));
    return export_reply(&call->arena, format, &weighing, reply);
}
