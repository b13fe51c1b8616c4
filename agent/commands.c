#include "agent/commands.h"

#include <stdlib.h>

#include "agent/collect/debug_files.h"
#include "agent/collect/fetch.h"
#include "agent/control/types.h"
#include "base/clock.h"
#include "proto/module_id.h"

enum { MOST_WAITING = 256, LONGEST_SAMPLE_WAIT_MS = 15 * LH_SECOND_MS };
enum { MOST_MODULE_NAME_BYTES = sizeof(struct lh_module_id) }; // longer than any id

struct waiting_result {
    uint64_t id;
    struct lh_arena arena;
    Lh__CommandResult *result; // of a command of control
    snapshots_taken taken;
    uint64_t next_sequence, last_sequence; // of the reports that carry them, still unacknowledged
    struct lh_error *failure;
};

struct waiting_fetch {
    uint64_t id;
    Lh__FetchCommand command; // owns its module's name; with none, it is for a dump
    uint64_t ticket;
};

/// A command for counters, to be run again once .NET processes have sent fresh ones.
struct stored_sample {
    uint64_t id;
    struct lh_arena arena;
    Lh__SnapshotCommand *which;
    int64_t latest_boot_ms; // or later commands could put it off for ever
};

static void waiting_deinit(struct waiting_result *waiting)
{
    lh_arena_deinit(&waiting->arena);
    lh_error_free(waiting->failure);
}

void commands_deinit(struct commands *commands)
{
    for (size_t i = 0; i < commands->waiting.count; i++)
        waiting_deinit(&commands->waiting.items[i]);
    free(commands->waiting.items);
    memset(&commands->waiting, 0, sizeof commands->waiting);
    for (size_t i = 0; i < commands->samples.count; i++)
        lh_arena_deinit(&commands->samples.items[i].arena);
    free(commands->samples.items);
    memset(&commands->samples, 0, sizeof commands->samples);
    for (size_t i = 0; i < commands->fetches.count; i++)
        free(commands->fetches.items[i].command.module);
    free(commands->fetches.items);
    memset(&commands->fetches, 0, sizeof commands->fetches);
}

static void answer_failure(struct commands *commands, uint64_t id, const struct lh_error *why)
{
    Lh__Failure failure = lh_failure_of_error(why);
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = id;
    result.failure = &failure;
    uplink_answer(commands->uplink, &result);
}

static void finish(struct commands *commands, struct waiting_result *waiting)
{
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = waiting->id;
    if (waiting->result)
        result = *waiting->result;
    for (size_t i = 0; !waiting->failure && i < waiting->taken.count; i++)
        if (!LH_PB_ADD(&waiting->arena, &result, taken, &waiting->taken.items[i]))
            waiting->failure = lh_error_no_memory();
    if (waiting->failure)
        answer_failure(commands, waiting->id, waiting->failure);
    else
        uplink_answer(commands->uplink, &result);
    waiting_deinit(waiting);
}

static struct lh_error *put_off_sample(struct commands *commands, uint64_t id,
                                       const Lh__SnapshotCommand *which)
{
    if (commands->samples.count >= MOST_WAITING)
        return lh_error_new(LH_LIMIT, "%d commands already wait for .NET counters", MOST_WAITING);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct stored_sample sample = {.id = id,
                                   .latest_boot_ms = lh_now_boot_ms() + LONGEST_SAMPLE_WAIT_MS};
    LH_TRY(lh_pb_copy(&arena, &which->base, &sample.which));
    sample.arena = arena;
    LH_TRY_ALLOC(LH_PUSH(NULL, &commands->samples, sample));
    arena = (struct lh_arena){0};
    return NULL;
}

static struct lh_error *run_snapshot(struct commands *commands, uint64_t id,
                                     const Lh__SnapshotCommand *which, bool may_wait)
{
    if (commands->waiting.count >= MOST_WAITING)
        return lh_error_new(LH_LIMIT, "%d snapshot commands are already waiting", MOST_WAITING);
    LH_TRY_ALLOC(LH_RESERVE(NULL, &commands->waiting, 1));
    struct waiting_result waiting = {.id = id};
    int64_t began_boot_ms = lh_now_boot_ms();
    waiting.next_sequence = reporter_flush(commands->reporter) + 1;
    waiting.failure =
        collector_snapshot(commands->collector, which, &waiting.arena, &waiting.taken);
    waiting.last_sequence = reporter_flush(commands->reporter);
    if (may_wait && collector_ask_fresh_counters(commands->collector, began_boot_ms)) {
        waiting_deinit(&waiting);
        return put_off_sample(commands, id, which);
    }
    if (outbox_is_empty(commands->outbox))
        finish(commands, &waiting);
    else
        commands->waiting.items[commands->waiting.count++] = waiting;
    return NULL;
}

static void take_samples(struct commands *commands)
{
    while (commands->samples.count &&
           (!collector_awaits_counters(commands->collector) ||
            lh_now_boot_ms() >= commands->samples.items->latest_boot_ms)) {
        struct stored_sample *all = commands->samples.items, sample = *all;
        memmove(all, all + 1, --commands->samples.count * sizeof *all);
        struct lh_error *err = run_snapshot(commands, sample.id, sample.which, false);
        if (err)
            answer_failure(commands, sample.id, err);
        lh_error_free(err);
        lh_arena_deinit(&sample.arena);
    }
}

static struct lh_error *report_counted(struct commands *commands,
                                       const struct counted_types *counted)
{
    LH_AUTO(compact_snapshot_deinit)
    struct compact_snapshot snapshot = {
        .heading = {.time_unix_ms = counted->time_unix_ms, .age_ms = counted->age_ms}};
    LH_TRY(type_rows_add(counted->table, commands->type_names, &snapshot));
    return reporter_add_types(commands->reporter, counted->target.pid, counted->identity,
                              &snapshot);
}

static struct lh_error *report_types(struct commands *commands, struct task *task,
                                     snapshots_taken *all)
{
    const type_counts *counts = task->notes;
    for (size_t i = 0; i < counts->count; i++) {
        const struct counted_types *counted = &counts->items[i];
        if (!counted->table)
            continue;
        Lh__SnapshotTaken taken = LH__SNAPSHOT_TAKEN__INIT;
        taken.process = counted->identity;
        taken.age_ms = counted->age_ms;
        LH_PB_SET(&taken, pause_us, counted->pause_us);
        struct lh_error *err = report_counted(commands, counted);
        if (err)
            LH_TRY(types_refuse(task, &counted->target, err));
        else
            LH_TRY_ALLOC(LH_PUSH(&task->arena, all, taken));
    }
    return NULL;
}

void commands_conclude(void *owner, struct task *task, struct lh_error *failure)
{
    struct commands *commands = owner;
    // What was done stays done, whatever becomes of the reports, so no Ack is held against it.
    struct waiting_result waiting = {.id = task->command->id,
                                     .result = task->result,
                                     .next_sequence = UINT64_MAX,
                                     .failure = failure};
    if (!failure && task->command->body_case == LH__COMMAND__BODY_TYPES) {
        waiting.next_sequence = reporter_flush(commands->reporter) + 1; // but one is against these
        waiting.failure = report_types(commands, task, &waiting.taken);
    }
    waiting.last_sequence = reporter_flush(commands->reporter);
    waiting.arena = task->arena;
    task->arena = (struct lh_arena){0};
    if (!(waiting.result->n_processes || waiting.taken.count) ||
        outbox_is_empty(commands->outbox) || commands->waiting.count >= MOST_WAITING ||
        !LH_PUSH(NULL, &commands->waiting, waiting))
        finish(commands, &waiting);
}

/// The server asks for several pieces at once, and they must not all be in memory.
static struct lh_error *queue_fetch(struct commands *commands, const Lh__Command *command)
{
    if (commands->fetches.count >= MOST_WAITING)
        return lh_error_new(LH_LIMIT, "%d fetch commands are already waiting", MOST_WAITING);
    LH_TRY_ALLOC(LH_RESERVE(NULL, &commands->fetches, 1));
    struct waiting_fetch fetch = {command->id, LH__FETCH_COMMAND__INIT, 0};
    if (command->body_case == LH__COMMAND__BODY_READ_DUMP) {
        fetch.ticket = command->read_dump->ticket;
        fetch.command.offset = command->read_dump->offset;
    } else {
        fetch.command.part = command->fetch->part;
        fetch.command.offset = command->fetch->offset;
        fetch.command.module = strndup(command->fetch->module, MOST_MODULE_NAME_BYTES);
        LH_TRY_ALLOC(fetch.command.module);
    }
    commands->fetches.items[commands->fetches.count++] = fetch;
    return NULL;
}

static void answer_fetch(struct commands *commands, const struct waiting_fetch *fetch)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__FilePiece piece;
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = fetch->id;
    result.piece = &piece;
    struct lh_error *err =
        fetch->command.module
            ? fetch_piece(commands->modules, SYSTEM_DEBUG_FOLDER, &fetch->command, &arena, &piece)
            : dumper_read(commands->dumper, fetch->ticket, fetch->command.offset, &arena, &piece);
    if (err)
        answer_failure(commands, fetch->id, err);
    else
        uplink_answer(commands->uplink, &result);
    lh_error_free(err);
}

void commands_pump(struct commands *commands)
{
    take_samples(commands);
    while (commands->fetches.count && uplink_has_room(commands->uplink)) {
        struct waiting_fetch *all = commands->fetches.items, fetch = *all;
        memmove(all, all + 1, --commands->fetches.count * sizeof *all);
        answer_fetch(commands, &fetch);
        free(fetch.command.module);
    }
}

static struct lh_error *run_triggers(struct commands *commands, const Lh__Command *command)
{
    LH_TRY(lookout_set(commands->lookout, command->triggers));
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command->id;
    uplink_answer(commands->uplink, &result);
    return NULL;
}

static struct lh_error *run_on_dumps(struct commands *commands, const Lh__Command *command)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command->id;
    LH_TRY(dumper_run(commands->dumper, commands->controller, command, &arena, &result));
    uplink_answer(commands->uplink, &result);
    return NULL;
}

void commands_run(struct commands *commands, const Lh__Command *command)
{
    struct lh_error *err;
    switch (command->body_case) {
    case LH__COMMAND__BODY_SNAPSHOT:
        err = run_snapshot(commands, command->id, command->snapshot, command->snapshot->counters);
        break;
    case LH__COMMAND__BODY_FETCH:
    case LH__COMMAND__BODY_READ_DUMP:
        err = queue_fetch(commands, command);
        break;
    case LH__COMMAND__BODY_TAKE_DUMP:
    case LH__COMMAND__BODY_LIST_DUMPS:
    case LH__COMMAND__BODY_OPEN_DUMP:
    case LH__COMMAND__BODY_REMOVE_DUMP:
        err = run_on_dumps(commands, command);
        break;
    case LH__COMMAND__BODY_TRIGGERS:
        err = run_triggers(commands, command);
        break;
    default:
        err = controller_submit(commands->controller, command);
    }
    if (err)
        answer_failure(commands, command->id, err);
    lh_error_free(err);
}

/// A restarted process is being sent again from its latest snapshot, so the result names that one.
static struct lh_error *follow_restart(const struct commands *commands,
                                       struct waiting_result *waiting, uint64_t key)
{
    for (size_t i = 0; i < waiting->taken.count; i++) {
        Lh__SnapshotTaken *taken = &waiting->taken.items[i];
        if (taken->process == key && !reporter_latest_age(commands->reporter, key, &taken->age_ms))
            return lh_error_new(LH_FAILED, "the server did not store a process's keyframe");
    }
    return NULL;
}

static struct lh_error *follow_ack(const struct commands *commands, struct waiting_result *waiting,
                                   const Lh__Ack *ack)
{
    if (ack->sequence < waiting->next_sequence)
        return NULL;
    if (ack->refused)
        return lh_error_wrap(lh_error_of_failure(ack->refused), "the snapshots were refused");
    if (ack->sequence != waiting->next_sequence)
        return lh_error_new(LH_UNAVAILABLE, "the snapshots were dropped, as the server is behind");
    waiting->next_sequence++;
    for (size_t i = 0; i < ack->n_restart_processes; i++)
        LH_TRY(follow_restart(commands, waiting, ack->restart_processes[i]));
    return NULL;
}

void commands_acknowledge(struct commands *commands, const Lh__Ack *ack)
{
    bool has_repairs = ack->n_restart_processes || ack->n_missing_stacks;
    size_t kept = 0;
    for (size_t i = 0; i < commands->waiting.count; i++) {
        struct waiting_result waiting = commands->waiting.items[i];
        if (!waiting.failure)
            waiting.failure = follow_ack(commands, &waiting, ack);
        if (has_repairs && !waiting.failure)
            waiting.last_sequence = reporter_flush(commands->reporter);
        if (ack->sequence >= waiting.last_sequence)
            finish(commands, &waiting);
        else
            commands->waiting.items[kept++] = waiting;
    }
    commands->waiting.count = kept;
}
