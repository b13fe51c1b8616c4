#include <inttypes.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/table.h"
#include "proto/question.h"

static void add_size(struct table *table, bool is_known, int64_t bytes)
{
    table_add(table, is_known ? lh_format_size(bytes).text : NULL);
}

/// The distinct reasons, each said once under the table. A row has its reason's number.
typedef LH_VECTOR(const char *) reason_list;

/// "[1]", or "" if there is no reason.
static struct lh_label mark_reason(struct table *table, const char *reason, reason_list *reasons)
{
    struct lh_label mark = {0};
    if (!reason)
        return mark;
    size_t index = 0;
    while (index < reasons->count && !lh_text_equal(reasons->items[index], reason))
        index++;
    if (index == reasons->count && !LH_PUSH(table->arena, reasons, reason))
        table->failed = true;
    snprintf(mark.text, sizeof mark.text, "[%zu]", index + 1);
    return mark;
}

static void add_coverage(struct table *table, const Lh__Process *process, reason_list *reasons)
{
    const char *lack = NULL;
    if (process->runtime_reason)
        table->failed |= !(
            lack = lh_arena_printf(table->arena, "no .NET counters: %s", process->runtime_reason));
    struct lh_label first = mark_reason(table, process->reason, reasons);
    struct lh_label second = mark_reason(table, lack, reasons);
    table_printf(table, "%s%s%s%s",
                 lh_pb_enum_name(&lh__coverage__descriptor, (int)process->coverage).text,
                 process->reason || lack ? " " : "", first.text, second.text);
}

static void add_names(struct table *table, const Lh__Process *process)
{
    table_add(table, process->node);
    if (process->pid || !process->imported)
        table_printf(table, "%" PRId64, process->pid);
    else
        table_add(table, NULL);
    table_add(table, process->service);
}

static void add_age(struct table *table, const Lh__Process *process)
{
    int64_t end_unix_ms = process->has_ended_unix_ms ? process->ended_unix_ms : lh_now_unix_ms();
    if (process->imported)
        end_unix_ms = process->started_unix_ms + process->age_seconds * LH_SECOND_MS;
    table_add(table, lh_format_time_between(process->started_unix_ms, end_unix_ms).text);
}

static void add_process(struct table *table, const Lh__Process *process, reason_list *reasons)
{
    add_names(table, process);
    table_add(table, process->version);
    table_add(table, lh_text_equal(process->command, process->service) ? NULL : process->command);
    table_add(table, process->imported
                         ? "imported"
                         : lh_pb_enum_name(&lh__mode__descriptor, (int)process->mode).text);
    add_coverage(table, process, reasons);
    add_size(table, process->has_live_bytes, process->live_bytes);
    add_size(table, process->has_private_bytes, process->private_bytes);
    add_age(table, process);
}

static void add_ended(struct table *table, const Lh__Process *process)
{
    add_names(table, process);
    table_add(table, process->version);
    // Without the year and the seconds, to fit.
    table_printf(table, "%.11s",
                 lh_format_local_time(process->started_unix_ms).text + strlen("2026-"));
    add_age(table, process);
    add_size(table, process->has_peak_bytes, process->peak_bytes);
    table_add(table, process->last_snapshot_id);
    table_add(table, process->exit_reason ? process->exit_reason
                     : process->imported  ? "unknown (imported)"
                                          : "unknown");
}

static int latest_end_first(const void *left, const void *right)
{
    const Lh__Process *a = *(Lh__Process *const *)left, *b = *(Lh__Process *const *)right;
    int order = LH_COMPARE(b->ended_unix_ms, a->ended_unix_ms);
    return order ? order : LH_COMPARE(b->pid, a->pid);
}

static struct lh_error *print_ended(struct invocation *call, const Lh__PsReply *reply)
{
    static const struct column columns[] = {
        {"NODE", COLUMN_TEXT},     {"PID", COLUMN_NUMBER},      {"SERVICE", COLUMN_TEXT},
        {"VERSION", COLUMN_EXTRA}, {"STARTED", COLUMN_TEXT},    {"AGE", COLUMN_NUMBER},
        {"PEAK", COLUMN_NUMBER},   {"SNAPSHOT", COLUMN_NUMBER}, {"ENDED BY", COLUMN_TEXT},
    };
    LH_VECTOR(Lh__Process *) ended = {0};
    for (size_t i = 0; i < reply->n_processes; i++)
        if (reply->processes[i]->has_ended_unix_ms)
            LH_TRY_ALLOC(LH_PUSH(&call->arena, &ended, reply->processes[i]));
    lh_sort(ended.items, ended.count, sizeof *ended.items, latest_end_first);
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < ended.count; i++)
        add_ended(&table, ended.items[i]);
    if (ended.count && ended.count < reply->n_processes)
        screen_end_line(&call->out);
    return table_print(&table, &call->out);
}

static struct lh_error *print_processes(struct invocation *call, const Lh__PsReply *reply)
{
    static const struct column columns[] = {
        {"NODE", COLUMN_TEXT},     {"PID", COLUMN_NUMBER},    {"SERVICE", COLUMN_TEXT},
        {"VERSION", COLUMN_EXTRA}, {"PROGRAM", COLUMN_EXTRA}, {"MODE", COLUMN_TEXT},
        {"COVERAGE", COLUMN_TEXT}, {"HEAP", COLUMN_NUMBER},   {"PRIVATE", COLUMN_NUMBER},
        {"AGE", COLUMN_NUMBER},
    };
    struct table table = TABLE_OF(&call->arena, columns);
    reason_list reasons = {0};
    size_t unprobed = 0;
    for (size_t i = 0; i < reply->n_processes; i++) {
        if (!call->shared.all || !reply->processes[i]->has_ended_unix_ms)
            add_process(&table, reply->processes[i], &reasons);
        unprobed += reply->processes[i]->gap == LH__GAP__NO_PROBE;
    }
    LH_TRY(table_print(&table, &call->out));
    if (reasons.count)
        screen_end_line(&call->out);
    for (size_t i = 0; i < reasons.count; i++) {
        screen_add(&call->out, STYLE_PLAIN, "[%zu]", i + 1);
        screen_flow(&call->out, call->out.column + 1, " %s", reasons.items[i]);
        screen_end_line(&call->out);
    }
    if (call->shared.all)
        LH_TRY(print_ended(call, reply));
    if (reply->truncated)
        screen_truncated(&call->out, unprobed, reply->unprobed_total, "processes with no probe");
    return NULL;
}

static struct lh_error *run_ps(struct invocation *call)
{
    Lh__PsQuery query = LH__PS_QUERY__INIT;
    query.select = &call->shared.select;
    query.all = call->shared.all;
    if (call->shared.is_limit_given || !call->shared.json)
        LH_PB_SET(&query, most_unprobed, call->shared.limit);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(PS, ps, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->ps->base);
    LH_TRY(print_processes(call, answer->ps));
    command_notes(call, answer->ps->notes, answer->ps->n_notes);
    return NULL;
}

const struct command ps_command = {
    .name = "ps",
    .summary = "List the processes, and how well each is seen",
    .description = "HEAP is what was live in the latest snapshot; PRIVATE is the memory that the "
                   "kernel charges to the process alone. Those with no probe come last, the "
                   "largest first; --limit applies to them, and with --json only if it is given. "
                   "--all adds those that ended, with their peak, their last snapshot and the "
                   "cause, such as an OOM kill.",
    .examples = {{"All that are running", "leakhound ps"},
                 {"One service, with those that ended", "leakhound ps --service checkout --all"}},
    .takes = TAKES_SELECTION | TAKES_ALL | TAKES_LIMIT | TAKES_JSON,
    .run = run_ps,
};
