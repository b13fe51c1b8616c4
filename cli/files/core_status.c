#include "cli/files/core_status.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/text.h"
#include "cli/files/core_snapshot.h"
#include "cli/text/table.h"
#include "proto/core.pb-c.h"

static struct lh_error *describe_process(struct lh_arena *arena, const struct core_file *file,
                                         Lh__CoreStatus *status)
{
    const struct core *core = &file->core;
    status->pid = core->pid;
    status->command = (char *)core->command;
    status->time_unix_ms = file->time_unix_ms;
    status->time_is_of_file = !core->time_unix_ms;
    status->missing_bytes = (int64_t)core->missing_bytes;
    status->cut = core->is_cut;
    if (core->signal)
        LH_TRY_ALLOC(status->signal = lh_arena_printf(arena, "SIG%s", sigabbrev_np(core->signal)));
    for (size_t i = 0; i < core->module_count; i++)
        if (core->modules[i].is_program)
            status->program = (char *)core->modules[i].path;
    for (size_t i = 0; i < core->piece_count; i++)
        status->memory_bytes += (int64_t)(core->pieces[i].end - core->pieces[i].start);
    for (size_t i = 0; i < core->thread_count; i++) {
        Lh__CoreThread *thread = lh_pb_new(arena, &lh__core_thread__descriptor);
        LH_TRY_ALLOC(thread && LH_PB_ADD(arena, status, threads, thread));
        thread->id = core->threads[i].id;
        thread->name = (char *)core->threads[i].name;
    }
    return NULL;
}

static void describe_probe(const struct core_snapshot *taken, Lh__CoreStatus *status)
{
    const struct lh_snapshot *snapshot = &taken->snapshot;
    if (snapshot->sample_bytes <= 1)
        LH_PB_SET(status, mode, snapshot->sample_bytes ? LH__MODE__EXACT : LH__MODE__OFF);
    else
        LH_PB_SET(status, mode, LH__MODE__SAMPLED);
    status->service = (char *)taken->process.service;
    status->version = (char *)taken->process.version;
    LH_PB_SET(status, sample_bytes, snapshot->sample_bytes);
    LH_PB_SET(status, attached, snapshot->attached);
    LH_PB_SET(status, observed_since_unix_ms, taken->process.observed_since_unix_ms);
    LH_PB_SET(status, lost_samples, snapshot->lost_samples);
    LH_PB_SET(status, live_bytes, lh_snapshot_live_bytes(snapshot, LH__KIND__HEAP));
}

static void add_process(struct table *table, const Lh__CoreStatus *status)
{
    table_add(table, "Process");
    table_printf(table, "%" PRId64 ", %s", status->pid, status->program ?: status->command);
    table_add(table, "Taken");
    table_printf(table, "%s%s", lh_format_local_time(status->time_unix_ms).text,
                 status->time_is_of_file ? ", by the date of the file" : "");
    table_add(table, "Signal");
    table_add(table, status->signal ?: "none; it was running");
    table_add(table, "Threads");
    table_add(table, lh_format_count((int64_t)status->n_threads).text);
    table_add(table, "Memory");
    if (status->missing_bytes)
        table_printf(table, "%s, and %s that is missing", lh_format_size(status->memory_bytes).text,
                     lh_format_size(status->missing_bytes).text);
    else
        table_add(table, lh_format_size(status->memory_bytes).text);
    table_add(table, "File");
    table_add(table, status->cut ? "cut short" : "whole");
}

static void add_probe(struct table *table, const Lh__CoreStatus *status)
{
    table_add(table, "Probe");
    if (status->reason) {
        table_add(table, status->probe_loaded ? "loaded" : "not found");
        return;
    }
    if (status->mode == LH__MODE__SAMPLED)
        table_printf(table, "on, sampling every %s", lh_format_size(status->sample_bytes).text);
    else
        table_add(table, status->mode == LH__MODE__EXACT ? "on, exact" : "loaded, but off");
    table_add(table, "Service");
    table_printf(table, "%s%s%s", status->service, status->version ? ", version " : "",
                 status->version ?: "");
    table_add(table, "Observed");
    table_printf(table, "for %s, %s",
                 lh_format_time_between(status->observed_since_unix_ms, status->time_unix_ms).text,
                 status->attached ? "since it was attached" : "from the start");
    table_add(table, "Live heap");
    table_add(table, lh_format_size(status->live_bytes).text);
    table_add(table, "Lost samples");
    table_add(table, lh_format_count(status->lost_samples).text);
}

struct lh_error *core_status_print(struct invocation *call, const char *path)
{
    LH_AUTO(core_file_close) struct core_file file = {0};
    LH_AUTO(core_snapshot_deinit) struct core_snapshot taken = {0};
    Lh__CoreStatus status = LH__CORE_STATUS__INIT;
    LH_TRY(core_file_open(&call->arena, path, &file));
    LH_TRY(describe_process(&call->arena, &file, &status));
    struct lh_error *damage = core_snapshot_take(&file, &taken);
    status.probe_loaded = taken.ledger.has_probe;
    status.reason = (char *)taken.ledger.absence;
    if (damage) {
        status.reason = lh_arena_strdup(&call->arena, damage->message);
        lh_error_free(damage);
        LH_TRY_ALLOC(status.reason);
    }
    if (!status.reason)
        describe_probe(&taken, &status);
    if (call->shared.json)
        return screen_json(&call->out, &status.base);

    static const struct column columns[2] = {0};
    struct table table = TABLE_OF(&call->arena, columns);
    add_process(&table, &status);
    add_probe(&table, &status);
    LH_TRY(table_print(&table, &call->out));
    if (status.reason)
        screen_end_line(&call->out);
    if (taken.ledger.absence)
        screen_say(&call->out, "It has no stacks: %s; %s.", status.reason,
                   core_snapshot_advice(&file, &taken.ledger));
    else if (status.reason)
        screen_say(&call->out, "Its stacks cannot be read: %s.", status.reason);
    return NULL;
}
