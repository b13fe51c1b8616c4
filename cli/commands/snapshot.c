#include <inttypes.h>

#include "base/calendar.h"
#include "cli/command.h"
#include "cli/source.h"
#include "cli/text/table.h"

static struct lh_error *print_snapshots(struct invocation *call, const Lh__SnapshotReply *reply)
{
    static const struct column columns[] = {{"ID", COLUMN_NUMBER},    {"NODE", COLUMN_TEXT},
                                            {"SERVICE", COLUMN_TEXT}, {"PID", COLUMN_NUMBER},
                                            {"TIME", COLUMN_TEXT},    {"LIVE", COLUMN_NUMBER}};
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < reply->n_snapshots; i++) {
        const Lh__SnapshotInfo *snapshot = reply->snapshots[i];
        table_add(&table, snapshot->id);
        table_add(&table, snapshot->node);
        table_add(&table, snapshot->service);
        table_printf(&table, "%" PRId64, snapshot->pid);
        table_add(&table, lh_format_local_time(snapshot->time_unix_ms).text);
        table_add(&table, lh_format_size(snapshot->live_bytes).text);
    }
    return table_print(&table, &call->out);
}

static struct lh_error *run_snapshot(struct invocation *call)
{
    Lh__SnapshotQuery query = LH__SNAPSHOT_QUERY__INIT;
    query.select = &call->shared.select;
    LH_PB_SET(&query, kind, call->shared.kind);
    Lh__Answer *answer;
    LH_TRY(source_ask(&call->arena, QUERY(SNAPSHOT, snapshot, &query), &answer));
    const Lh__SnapshotReply *reply = answer->snapshot;
    LH_TRY(call->shared.json ? screen_json(&call->out, &reply->base)
                             : print_snapshots(call, reply));
    if (!call->shared.json || !reply->n_snapshots)
        command_notes(call, reply->notes, reply->n_notes);
    if (!reply->n_snapshots)
        return lh_error_new(LH_NOT_FOUND,
                            "no snapshot was taken; 'leakhound ps' lists the processes");
    return NULL;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Take snapshots now",
    .description = "It returns once they are stored, with the ids that 'leakhound diff' takes. The "
                   "processes do not pause.",
    .examples = {{"One process", "leakhound snapshot --pid 4211"},
                 {"A service, on all its nodes", "leakhound snapshot --service checkout"}},
    .takes = TAKES_SELECTION | TAKES_KIND | TAKES_JSON,
    .run = run_snapshot,
};
