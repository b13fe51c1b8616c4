#include "cli/files/core_snapshot.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "proto/delta.h"
#include "proto/module_id.h"

static const struct lh_module *identify(void *context, const char *path, struct lh_bytes build_id)
{
    struct lh_arena *arena = context;
    struct lh_module_id id =
        build_id.len ? lh_module_id_of_build_id(build_id) : lh_module_id_of_path(path);
    struct lh_module module = {.id = lh_arena_strdup(arena, id.text),
                               .path = lh_text_clean_copy(arena, path, LH_MAX_PATH_BYTES)};
    return module.id && module.path ? lh_arena_copy(arena, &module, sizeof module) : NULL;
}

static struct lh_error *expand(struct lh_arena *arena, const struct compact_snapshot *compact,
                               struct lh_snapshot *snapshot)
{
    struct compact_body keyframe;
    LH_TRY(compact_snapshot_encode(NULL, compact, arena, &keyframe));
    struct lh_replay *replay = lh_replay_create();
    LH_TRY_ALLOC(replay);
    struct lh_error *err = lh_replay_apply(replay, keyframe.bytes);
    if (!err)
        err = lh_replay_current(replay, arena, snapshot);
    lh_replay_destroy(replay);
    return err;
}

static struct lh_error *read_rows(const struct core_file *file, struct core_snapshot *taken)
{
    const struct ledger_header *header = &taken->ledger.header;
    int64_t boot_ms = file->core.time_boot_ms;
    if (!boot_ms)
        boot_ms =
            header->observed_since_boot_ms + file->time_unix_ms - header->observed_since_unix_ms;
    LH_AUTO(compact_snapshot_deinit) struct compact_snapshot compact = {0};
    LH_TRY(ledger_read_snapshot(taken->ledger.reader, file->time_unix_ms, boot_ms, 0, &compact));
    compact.heading.paused = !compact.heading.sample_bytes;
    return expand(&taken->arena, &compact, &taken->snapshot);
}

struct lh_error *core_snapshot_take(const struct core_file *file, struct core_snapshot *taken)
{
    *taken = (struct core_snapshot){0};
    LH_TRY(core_ledger_open(&taken->arena, &file->core, identify, &taken->arena, &taken->ledger));
    if (!taken->ledger.reader)
        return NULL;
    const struct ledger_identity *identity = ledger_identity(taken->ledger.reader);
    const char *command = *identity->command ? identity->command : file->core.command;
    taken->process = (struct lh_history){
        .service = *identity->service ? identity->service : command,
        .version = *identity->version ? identity->version : NULL,
        .pid = file->core.pid,
        .observed_since_unix_ms = identity->observed_since_unix_ms,
        .counts_frees = true,
        .end_is_reported = true,
    };
    return read_rows(file, taken);
}

void core_snapshot_deinit(struct core_snapshot *taken)
{
    core_ledger_close(&taken->ledger);
    lh_arena_deinit(&taken->arena);
}

const char *core_snapshot_advice(const struct core_file *file, const struct core_ledger *ledger)
{
    if (!ledger->has_probe)
        return "'leakhound why' can still say who holds its memory; for stacks, use 'leakhound "
               "exec' or 'leakhound attach' before the next core";
    if (file->core.is_cut)
        return "copy it again, or check the free space and 'ulimit -c' where it was written";
    if (ledger->is_left_out)
        return "set bit 1 of /proc/PID/coredump_filter, or use 'leakhound dump'";
    return "take a core once the process has allocated more";
}

/// Gives the table a stack for each run of rows that have the same one.
static struct lh_error *list_stacks(struct core_snapshot *taken, Lh__StackTable **table)
{
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = &taken->arena};
    const struct lh_row *rows = taken->snapshot.rows;
    for (size_t i = 0; i < taken->snapshot.row_count; i++) {
        if (i && rows[i].stack == rows[i - 1].stack)
            continue;
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct lh_raw_stack stack;
        LH_TRY(ledger_read_stack(taken->ledger.reader, &scratch, rows[i].stack, &stack));
        LH_TRY(lh_stack_table_add(&writer, &stack));
    }
    LH_TRY_ALLOC(*table = writer.table ?: lh_pb_new(&taken->arena, &lh__stack_table__descriptor));
    return NULL;
}

/// A fleet of files knows a stack by its frames, so the rows get new ids.
static struct lh_error *add_named(struct core_snapshot *taken, const struct lh_stack *stacks,
                                  struct fleet_builder *builder)
{
    struct lh_snapshot snapshot = taken->snapshot;
    struct lh_row *rows = LH_NEW(&taken->arena, struct lh_row, snapshot.row_count);
    LH_TRY_ALLOC(rows);
    uint64_t id = 0;
    for (size_t i = 0; i < snapshot.row_count; i++) {
        if (!i || snapshot.rows[i].stack != snapshot.rows[i - 1].stack)
            LH_TRY(fleet_builder_add_stack(builder, stacks++, &id));
        rows[i] = snapshot.rows[i];
        rows[i].stack = id;
    }
    LH_TRY(lh_rows_normalize(&taken->arena, rows, &snapshot.row_count));
    snapshot.rows = rows;
    return fleet_builder_add_snapshot(builder, &taken->process, &snapshot);
}

/// A copy has a later date than its original, by which a leak would seem to have stopped.
static void doubt_date(struct invocation *call, const struct core_file *file,
                       const struct lh_snapshot *snapshot)
{
    int64_t cohorts = 0;
    for (size_t i = 0; i < snapshot->row_count; i++)
        cohorts = LH_MAX(cohorts, snapshot->rows[i].cohort_count);
    int64_t quiet_ms = snapshot->age_ms - cohorts * snapshot->cohort_seconds * LH_SECOND_MS;
    bool is_late = cohorts && quiet_ms > LH_MAX(snapshot->age_ms / 8, LH_MINUTE_MS);
    if (file->core.time_unix_ms || (!is_late && snapshot->age_ms))
        return;
    screen_say(&call->err,
               "%s does not say when it was taken, and its file's date, %s, is %s%s. If it was "
               "copied, set the true date with 'touch -d', or ages and rates will be wrong.",
               file->path, lh_format_local_time(file->time_unix_ms).text,
               is_late ? lh_format_duration(quiet_ms).text : "",
               is_late ? " after its newest block" : "before the probe started");
}

struct lh_error *core_snapshot_add(struct invocation *call, const char *path,
                                   struct fleet_builder *builder)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(core_file_close) struct core_file file = {0};
    LH_AUTO(core_snapshot_deinit) struct core_snapshot taken = {0};
    LH_TRY(core_file_open(&arena, path, &file));
    LH_TRY(lh_error_wrap(core_snapshot_take(&file, &taken), "%s", path));
    if (!taken.ledger.reader)
        return lh_error_new(LH_NOT_FOUND, "%s has no stacks: %s; %s", path, taken.ledger.absence,
                            core_snapshot_advice(&file, &taken.ledger));
    if (file.core.is_cut)
        screen_say(&call->err, "%s is cut short, but the probe's ledger in it is whole.", path);
    doubt_date(call, &file, &taken.snapshot);
    Lh__StackTable *table = NULL;
    struct lh_stack *stacks;
    LH_TRY(lh_error_wrap(list_stacks(&taken, &table), "%s", path));
    LH_TRY(core_file_name_stacks(call, &file, table, &arena, &stacks));
    return lh_error_wrap(add_named(&taken, stacks, builder), "%s", path);
}
