#include "base/buffer.h"
#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/files/core_status.h"
#include "cli/remote/remote.h"
#include "cli/text/outcomes.h"
#include "cli/text/table.h"
#include "proto/question.h"

static void add_history(struct table *table, const Lh__StatusReply *reply, int64_t now_unix_ms)
{
    const Lh__History *history = reply->history;
    if (history->has_oldest_snapshot_unix_ms) {
        table_add(table, "Oldest snapshot");
        table_printf(table, "%s ago",
                     lh_format_time_between(history->oldest_snapshot_unix_ms, now_unix_ms).text);
    }
    table_add(table, "Keeping");
    table_printf(table, "all for %s, hourly for %s, daily for %s",
                 lh_format_duration(history->keep_all_ms).text,
                 lh_format_duration(history->keep_hourly_ms).text,
                 lh_format_duration(history->keep_daily_ms).text);
    table_add(table, "Size cap");
    table_printf(table, "%s",
                 history->has_max_store_bytes ? lh_format_size(history->max_store_bytes).text
                                              : "none");
    if (!history->processes_left_out)
        return;
    table_add(table, "Left out");
    table_printf(table, "%s short-lived process%s; see 'leakhound ps'",
                 lh_format_count(history->processes_left_out).text,
                 history->processes_left_out == 1 ? "" : "es");
}

static struct lh_error *print_facts(struct invocation *call, const Lh__StatusReply *reply)
{
    static const struct column columns[2] = {0};
    struct table table = TABLE_OF(&call->arena, columns);
    int64_t now_unix_ms = lh_now_unix_ms();
    table_add(&table, "Server");
    table_printf(&table, "version %s, up for %s, storing %s", reply->server_version,
                 lh_format_time_between(reply->started_unix_ms, now_unix_ms).text,
                 lh_format_size(reply->store_bytes).text);
    table_add(&table, "You");
    table_printf(&table, "%s, with the role %s", reply->user, reply->role);
    table_add(&table, "Web page");
    table_add(&table, reply->web_url ? reply->web_url : "off");
    table_add(&table, "Nodes");
    table_printf(&table, "%s of %s connected", lh_format_count(reply->nodes_connected).text,
                 lh_format_count(reply->nodes_total).text);
    if (reply->backlog_bytes || reply->dropped_snapshots) {
        table_add(&table, "Spools");
        table_printf(&table, "%s waiting, %s snapshot%s dropped",
                     lh_format_size(reply->backlog_bytes).text,
                     lh_format_count(reply->dropped_snapshots).text,
                     lh_plural((uint64_t)reply->dropped_snapshots));
    }
    table_add(&table, "Processes");
    table_printf(&table, "%s being sampled", lh_format_count(reply->processes_probed).text);
    table_add(&table, "Last snapshot");
    if (reply->has_last_snapshot_unix_ms)
        table_printf(&table, "%s ago",
                     lh_format_time_between(reply->last_snapshot_unix_ms, now_unix_ms).text);
    else if (reply->history && reply->history->has_oldest_snapshot_unix_ms)
        table_add(&table, "none of a running process");
    else
        table_add(&table, "none yet");
    if (reply->history)
        add_history(&table, reply, now_unix_ms);
    return table_print(&table, &call->out);
}

static struct lh_error *print_servers(struct invocation *call, const Lh__StatusReply *reply)
{
    static const struct column columns[] = {{"SERVER", COLUMN_TEXT},
                                            {"VERSION", COLUMN_TEXT},
                                            {"UP FOR", COLUMN_TEXT},
                                            {"NODES", COLUMN_NUMBER},
                                            {"JOBS", COLUMN_TEXT}};
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < reply->n_servers; i++) {
        const Lh__Server *server = reply->servers[i];
        table_printf(&table, "%s%s", server->name, server->answering ? " (this one)" : "");
        table_add(&table, server->version);
        if (server->has_lost_unix_ms)
            table_add(&table, "lost");
        else
            table_add(&table,
                      lh_format_time_between(server->started_unix_ms, lh_now_unix_ms()).text);
        table_add(&table, lh_format_count(server->nodes_connected).text);
        LH_AUTO(lh_buffer_deinit) struct lh_buffer jobs = {0};
        for (size_t j = 0; j < server->n_jobs; j++)
            lh_buffer_printf(&jobs, "%s%s", j ? ", " : "", server->jobs[j]);
        LH_TRY(lh_buffer_error(&jobs));
        table_add(&table, lh_buffer_text(&jobs));
    }
    if (reply->n_servers)
        screen_end_line(&call->out);
    return table_print(&table, &call->out);
}

static void print_problems(const Lh__StatusReply *reply, struct screen *screen)
{
    enum { INDENT = 2 };
    screen_end_line(screen);
    if (!reply->n_problems)
        screen_say(screen, "Everything is working.");
    for (size_t i = 0; i < reply->n_problems; i++) {
        screen_add(screen, STYLE_WARNING, "Problem:");
        screen_flow(screen, INDENT, " %s", reply->problems[i]->what);
        screen_end_line(screen);
        screen_pad(screen, INDENT);
        screen_flow(screen, INDENT, "%s", reply->problems[i]->advice);
        screen_end_line(screen);
    }
}

static struct lh_error *run_status(struct invocation *call)
{
    if (call->words.count)
        return core_status_print(call, call->words.items[0]);
    Lh__StatusQuery query = LH__STATUS_QUERY__INIT;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(STATUS, status, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->status->base);
    LH_TRY(print_facts(call, answer->status));
    LH_TRY(print_servers(call, answer->status));
    if (answer->status->n_units)
        screen_end_line(&call->out);
    LH_TRY(outcomes_print_units(&call->arena, answer->status->units, answer->status->n_units,
                                &call->out));
    print_problems(answer->status, &call->out);
    return NULL;
}

const struct command status_command = {
    .name = "status",
    .words_usage = "[CORE]",
    .summary = "Say whether everything is working, and if not what to do",
    .description = "It fails only if no server answers. Given a core file it needs none, and "
                   "says whose it is, whether it is whole, and whether the probe was on.",
    .examples = {{"Check on the fleet", "leakhound status"},
                 {"See what a core can tell", "leakhound status core.4211"}},
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_status,
};
