#include "cli/files/export_files.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/files/compared_files.h"
#include "cli/files/files.h"
#include "cli/files/source.h"
#include "server/analysis/lead.h"
#include "server/analysis/show/show.h"
#include "server/analysis/weigh.h"
#include "server/dossier/html.h"
#include "server/formats/export/flame_tree.h"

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
    char *note = NULL;
    LH_TRY(source_prefer_running(call, fleet, &note));
    LH_TRY_ALLOC(!note || LH_PB_ADD(&call->arena, weighing, notes, note));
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

static struct lh_error *gather_diff(struct invocation *call, Lh__DiffQuery *query,
                                    struct dossier *dossier)
{
    LH_AUTO(compared_files_deinit) struct compared_files files = {0};
    LH_TRY(compared_files_read(call, query, &files));
    LH_TRY(dossier_set_diff(dossier, &files.before, files.later, *query));
    LH_TRY(compared_files_settle_diff(call, &files, dossier->diff));
    dossier->flame->after_time_unix_ms = dossier->diff->after_time_unix_ms;
    return NULL;
}

static struct lh_error *gather_finding(const struct lh_fleet *fleet, struct dossier *dossier)
{
    Lh__ShowQuery show = LH__SHOW_QUERY__INIT;
    show.select = dossier->query->select;
    show.id = dossier->query->finding_id;
    show.limit = DOSSIER_LISTED;
    struct dossier_case only = {0};
    LH_TRY(show_compute(dossier->arena, fleet, &show, &only.show));
    struct lh_weighing weighing = {0};
    LH_TRY(find_and_weigh(dossier->arena, fleet, dossier->query, &weighing));
    LH_TRY(flame_tree(dossier->arena, &weighing, NULL, &only.flame));
    return dossier_set_case(dossier, only);
}

static struct lh_error *gather_selection(struct invocation *call, struct lh_fleet *fleet,
                                         struct dossier *dossier)
{
    Lh__LeaksQuery query = LH__LEAKS_QUERY__INIT;
    query.select = dossier->query->select;
    query.limit = DOSSIER_FINDINGS;
    Lh__LeaksReply *leaks;
    LH_TRY(leaks_judge_observed(&call->arena, fleet, &query, dossier_observer(dossier), &leaks));
    LH_TRY(dossier_set_leaks(dossier, leaks));
    char *note = NULL;
    LH_TRY(source_prefer_running(call, fleet, &note));
    LH_TRY(dossier_set_latest(dossier, fleet, call->shared.kind));
    LH_TRY_ALLOC(!note || LH_PB_ADD(&call->arena, dossier->top, notes, note));
    return NULL;
}

static struct lh_error *gather(struct invocation *call, struct dossier *dossier)
{
    Lh__DiffQuery diff;
    if (weigh_wants_diff(dossier->query, &diff))
        return gather_diff(call, &diff, dossier);
    call->file_use = FILES_FOR_RATES;
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    LH_TRY(source_read(call, call->words.items, call->words.count, &fleet));
    return dossier->query->finding_id ? gather_finding(&fleet, dossier)
                                      : gather_selection(call, &fleet, dossier);
}

static struct lh_error *export_dossier(struct invocation *call, const Lh__ExportQuery *query,
                                       Lh__ExportReply **reply)
{
    // The report travels, and the folders of this machine are nobody's business.
    const char *name = lh_base_name(files_name(call->words.items, call->words.count));
    struct dossier dossier = {.arena = &call->arena,
                              .query = query,
                              .source = *name ? name : "a folder",
                              .made_unix_ms = lh_now_unix_ms()};
    LH_TRY(gather(call, &dossier));
    return dossier_write_html(&dossier, reply);
}

struct lh_error *export_files(struct invocation *call, const Lh__ExportQuery *query,
                              const struct export_format *format, Lh__ExportReply **reply)
{
    if (!format->write)
        return export_dossier(call, query, reply);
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
