#include <inttypes.h>

#include "base/calendar.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/table.h"
#include "proto/question.h"
#include "proto/why.h"

enum { NOT_GIVEN = -1 };

struct settings {
    int64_t max_pause_ms;
};

static const struct settings defaults = {NOT_GIVEN};

static const struct lh_option options[] = {
    {"max-pause", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, max_pause_ms),
     "Of each process, for --kind managed (default: 2s)"},
};

static struct lh_error *print_snapshots(struct invocation *call, const Lh__SnapshotReply *reply)
{
    static const struct column columns[] = {{"ID", COLUMN_NUMBER},   {"NODE", COLUMN_TEXT},
                                            {"PID", COLUMN_NUMBER},  {"SERVICE", COLUMN_TEXT},
                                            {"TIME", COLUMN_TEXT},   {"LIVE", COLUMN_NUMBER},
                                            {"PAUSE", COLUMN_NUMBER}};
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < reply->n_snapshots; i++) {
        const Lh__SnapshotInfo *snapshot = reply->snapshots[i];
        table_add(&table, snapshot->id);
        table_add(&table, snapshot->node);
        table_printf(&table, "%" PRId64, snapshot->pid);
        table_add(&table, snapshot->service);
        table_add(&table, lh_format_local_time(snapshot->time_unix_ms).text);
        table_add(&table, lh_format_size(snapshot->live_bytes).text);
        table_add(&table, snapshot->has_pause_us ? lh_format_pause(snapshot->pause_us).text : NULL);
    }
    LH_TRY(table_print(&table, &call->out));
    for (size_t i = 0; i < reply->n_refused; i++) {
        const Lh__ProcessOutcome *refusal = reply->refused[i];
        screen_say(&call->err, "%s (pid %" PRId64 " on %s) was refused: %s.", refusal->service,
                   refusal->pid, refusal->node, refusal->reason);
    }
    return NULL;
}

static struct lh_error *run_snapshot(struct invocation *call)
{
    Lh__SnapshotQuery query = LH__SNAPSHOT_QUERY__INIT;
    query.select = &call->shared.select;
    LH_PB_SET(&query, kind, call->shared.kind);
    const struct settings *settings = call->settings;
    if (settings->max_pause_ms != NOT_GIVEN)
        LH_PB_SET(&query, max_pause_ms, settings->max_pause_ms);
    Lh__Answer *answer;
    LH_TRY(remote_await(call, "Taking snapshots", LH_QUERY(SNAPSHOT, snapshot, &query), &answer));
    const Lh__SnapshotReply *reply = answer->snapshot;
    LH_TRY(call->shared.json ? screen_json(&call->out, &reply->base)
                             : print_snapshots(call, reply));
    if (!call->shared.json || !reply->n_snapshots)
        command_notes(call, reply->notes, reply->n_notes);
    if (reply->n_refused)
        return lh_error_new(LH_FAILED, "%zu of %zu .NET processes gave no snapshot",
                            reply->n_refused, reply->n_refused + reply->n_snapshots);
    if (!reply->n_snapshots)
        return lh_error_new(LH_NOT_FOUND,
                            "no snapshot was taken; 'leakhound ps' lists the processes");
    return NULL;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Take snapshots now",
    .description = "It returns once they are stored, with the ids that 'leakhound diff' takes. The "
                   "processes do not pause, except with --kind managed: that counts the objects of "
                   ".NET processes by type, one process at a time on each node that has "
                   "allow-heap-graph.",
    .examples = {{"One process", "leakhound snapshot --pid 4211"},
                 {"A service, on all its nodes", "leakhound snapshot --service checkout"},
                 {"The types of a .NET service",
                  "leakhound snapshot --service shop --kind managed"}},
    OWN_OPTIONS(options, defaults),
    .takes = TAKES_SELECTION | TAKES_KIND | TAKES_JSON,
    .run = run_snapshot,
};
