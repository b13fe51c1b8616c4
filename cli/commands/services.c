#include "base/units.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/sparkline.h"
#include "cli/text/table.h"
#include "proto/question.h"

enum { TREND_COLUMNS = 12 };

#define LEAST_SCALE 0.05 // of the size, so that a level line is drawn level

static void add_trend(struct table *table, const struct screen *screen,
                      const Lh__ServiceSummary *service)
{
    size_t count = LH_MIN(service->n_trend, TREND_COLUMNS);
    if (count < 2) {
        table_add(table, NULL);
        table_add(table, NULL);
        return;
    }
    double values[TREND_COLUMNS];
    for (size_t i = 0; i < count; i++)
        values[i] = service->trend[i * (service->n_trend - 1) / (count - 1)]->value;
    struct sparkline_scale scale = sparkline_scale_of(values, count);
    scale.high = LH_MAX(scale.high, scale.low * (1 + LEAST_SCALE));
    table_add(table, sparkline_draw(screen, values, count, scale).text);
    table_add(table, lh_format_size_change((int64_t)(values[count - 1] - values[0])).text);
}

static void add_version(struct table *table, const Lh__ServiceSummary *service)
{
    const char *newest = NULL;
    size_t running = 0;
    for (size_t i = 0; i < service->n_versions; i++)
        if (service->versions[i]->processes) {
            newest = service->versions[i]->version;
            running++;
        }
    if (running > 1)
        table_printf(table, "%s +%zu", newest, running - 1);
    else
        table_add(table, newest);
}

static void add_service(struct table *table, const struct screen *screen,
                        const Lh__ServiceSummary *service)
{
    table_add(table, service->service);
    table_add(table, lh_format_count(service->nodes).text);
    table_add(table, lh_format_count(service->processes).text);
    add_version(table, service);
    table_add(table, service->has_live_bytes ? lh_format_size(service->live_bytes).text : NULL);
    table_add(table,
              service->has_private_bytes ? lh_format_size(service->private_bytes).text : NULL);
    add_trend(table, screen, service);
    if (service->findings_total > 1 && service->n_findings)
        table_printf(table, "%s +%s", service->findings[0]->id,
                     lh_format_count(service->findings_total - 1).text);
    else
        table_add(table, service->n_findings ? service->findings[0]->id : NULL);
}

static struct lh_error *run_services(struct invocation *call)
{
    Lh__ServicesQuery query = LH__SERVICES_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SERVICES, services, &query), &answer));
    const Lh__ServicesReply *reply = answer->services;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    static const struct column columns[] = {
        {"SERVICE", COLUMN_TEXT},  {"NODES", COLUMN_NUMBER},  {"PROCS", COLUMN_NUMBER},
        {"VERSION", COLUMN_EXTRA}, {"HEAP", COLUMN_NUMBER},   {"PRIVATE", COLUMN_NUMBER},
        {"TREND", COLUMN_EXTRA},   {"CHANGE", COLUMN_NUMBER}, {"FINDINGS", COLUMN_TEXT}};
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < reply->n_services; i++)
        add_service(&table, &call->out, reply->services[i]);
    LH_TRY(table_print(&table, &call->out));
    if (reply->truncated)
        screen_truncated(&call->out, reply->n_services, reply->services_total, "services");
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command services_command = {
    .name = "services",
    .summary = "List the services, with their memory and open findings",
    .description = "HEAP and PRIVATE are summed over the running processes. TREND and CHANGE are "
                   "of the mean process on up to eight nodes, over the last day or the time range. "
                   "Those with the most urgent findings come first, and then the largest.",
    .examples = {{"All that have the probe", "leakhound services"},
                 {"One zone, over a week", "leakhound services --label zone=west --since 7d"}},
    .takes = TAKES_SELECTION | TAKES_LIMIT | TAKES_JSON,
    .run = run_services,
};
