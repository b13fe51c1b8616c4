#include <inttypes.h>

#include "base/calendar.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/remote/dump_transfer.h"
#include "cli/text/next_step.h"
#include "cli/text/table.h"
#include "proto/question.h"
#include "proto/why.h"

struct settings {
    char *output;
    bool keep;
    int64_t max_pause_ms;
};

static const struct settings defaults = {.max_pause_ms = LH_DUMP_USUAL_PAUSE_MS};

#define SAVING_OPTIONS                                                                             \
    {"output", "FILE", LH_OPTION_TEXT, offsetof(struct settings, output), "The new core file"},    \
    {                                                                                              \
        "keep", NULL, LH_OPTION_FLAG, offsetof(struct settings, keep),                             \
            "Leave the node's copy until it expires"                                               \
    }

static const struct lh_option take_options[] = {
    {"max-pause", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, max_pause_ms),
     "Refuse to pause the process for longer (default: 30s)"},
    SAVING_OPTIONS,
};

static const struct lh_option fetch_options[] = {SAVING_OPTIONS};

static struct lh_error *print_saved(struct invocation *call, const Lh__SavedDump *saved)
{
    if (call->shared.json)
        return screen_json(&call->out, &saved->base);
    const Lh__Dump *dump = saved->dump;
    const char *file = next_step_word(&call->arena, saved->file);
    LH_TRY_ALLOC(file);
    screen_say(&call->out, "Saved %s, pid %" PRId64 " on %s, as of %s to %s (%s).", dump->service,
               dump->pid, dump->node, lh_format_local_time(dump->time_unix_ms).text, saved->file,
               lh_format_size(dump->core_bytes).text);
    screen_say(&call->out, "It was paused for %s, and the download was %s.",
               lh_format_pause(dump->pause_us).text, lh_format_size(dump->compressed_bytes).text);
    if (saved->kept)
        screen_say(&call->out, "The node keeps it as %s until %s.", dump->id,
                   lh_format_local_time(dump->expires_unix_ms).text);
    next_step_say(&call->out, 2, "leakhound why %s", file);
    screen_add(&call->out, STYLE_PLAIN, "        gdb PROGRAM %s", file);
    screen_end_line(&call->out);
    command_notes(call, saved->notes, saved->n_notes);
    screen_say(&call->err, "Keep it secret: it has all of the process's memory.");
    return NULL;
}

static struct lh_error *finish(struct transfer *transfer)
{
    const struct settings *settings = transfer->call->settings;
    Lh__SavedDump saved = LH__SAVED_DUMP__INIT;
    LH_TRY(transfer_finish(transfer, settings->keep, &saved));
    return print_saved(transfer->call, &saved);
}

static struct lh_error *check_output(const struct settings *settings)
{
    return settings->output ? NULL : lh_error_new(LH_USAGE, "name the core with --output FILE");
}

static struct lh_error *judge(struct transfer *transfer, const Lh__DumpPlan *plan)
{
    screen_say(&transfer->call->err,
               "%s, pid %" PRId64 " on %s: %s to copy, with a pause of about %s.", plan->service,
               plan->pid, plan->node, lh_format_size(plan->bytes).text,
               lh_format_pause(plan->pause_us).text);
    // How well it compresses is not known yet, so this is checked again once it is.
    return transfer_check_room(transfer, plan->bytes + plan->bytes / 4);
}

static struct lh_error *run_take(struct invocation *call)
{
    const struct settings *settings = call->settings;
    LH_TRY(check_output(settings));
    LH_TRY(lh_max_pause_check(settings->max_pause_ms));
    LH_AUTO(transfer_deinit) struct transfer transfer = transfer_to(call, settings->output);
    LH_TRY(transfer_open(&transfer));
    Lh__DumpPlanQuery query = LH__DUMP_PLAN_QUERY__INIT;
    query.select = &call->shared.select;
    query.max_pause_ms = settings->max_pause_ms;
    Lh__Answer *answer;
    LH_TRY(transfer_ask(&transfer, &call->arena, LH_QUERY(DUMP_PLAN, dump_plan, &query), &answer));
    const Lh__DumpPlan *plan = answer->dump_plan;
    LH_TRY(judge(&transfer, plan));
    LH_TRY(transfer_choose(&transfer, plan->id ? plan->id : ""));
    Lh__DumpOrder order = LH__DUMP_ORDER__INIT;
    order.id = plan->id;
    order.pid = plan->pid;
    LH_PB_SET(&order, start_ticks, plan->start_ticks);
    LH_PB_SET(&order, max_pause_ms, settings->max_pause_ms);
    LH_TRY(transfer_ask(&transfer, &call->arena, LH_QUERY(DUMP_TAKE, dump_take, &order), &answer));
    return finish(&transfer);
}

static const struct command take_command = {
    .name = "dump take",
    .summary = "Save a running process as a core file",
    .description = "The selection must mean one process, with or without the probe. That is paused "
                   "while its memory is copied; the size and the expected pause are stated first.",
    .examples = {{"One process", "leakhound dump --pid 4211 --output shop.core"},
                 {"A large one, on a drained node",
                  "leakhound dump --service shop --node web-3 --max-pause 2m --output shop.core"}},
    .takes = TAKES_NODES | TAKES_PROCESSES | TAKES_JSON,
    OWN_OPTIONS(take_options, defaults),
    .run = run_take,
};

static struct lh_error *run_fetch(struct invocation *call)
{
    const struct settings *settings = call->settings;
    LH_TRY(lh_dump_id_parse(call->words.items[0], &(struct lh_dump_id){0}));
    LH_TRY(check_output(settings));
    LH_AUTO(transfer_deinit) struct transfer transfer = transfer_to(call, settings->output);
    LH_TRY(transfer_open(&transfer));
    LH_TRY(transfer_choose(&transfer, call->words.items[0]));
    return finish(&transfer);
}

static const struct command fetch_command = {
    .name = "dump fetch",
    .words_usage = "ID",
    .summary = "Download a dump that a node keeps",
    .description = "Given the same --output as before, it goes on from where it was stopped.",
    .examples = {{"One that a trigger took",
                  "leakhound dump fetch web-3:5f2a9c01 --output shop.core"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    OWN_OPTIONS(fetch_options, defaults),
    .run = run_fetch,
};

static void add_row(struct table *table, const Lh__Dump *dump)
{
    bool is_ready = dump->state == LH__DUMP__STATE__READY;
    table_add(table, dump->id);
    table_add(table, dump->service);
    table_printf(table, "%" PRId64, dump->pid);
    table_add(table, lh_format_local_time(dump->time_unix_ms).text);
    table_add(table, is_ready ? lh_format_size(dump->core_bytes).text
                              : lh_pb_enum_name(&lh__dump__state__descriptor, dump->state).text);
    table_add(table, dump->has_expires_unix_ms
                         ? lh_format_time_between(lh_now_unix_ms(), dump->expires_unix_ms).text
                         : NULL);
    table_add(table, dump->trigger);
}

static struct lh_error *run_list(struct invocation *call)
{
    static const struct column columns[] = {{"ID", COLUMN_TEXT},     {"SERVICE", COLUMN_TEXT},
                                            {"PID", COLUMN_NUMBER},  {"TAKEN", COLUMN_TEXT},
                                            {"SIZE", COLUMN_NUMBER}, {"EXPIRES", COLUMN_NUMBER},
                                            {"TRIGGER", COLUMN_TEXT}};
    Lh__DumpListQuery query = LH__DUMP_LIST_QUERY__INIT;
    query.select = &call->shared.select;
    if (query.select->version)
        return lh_error_new(LH_USAGE, "dumps cannot be selected by --version");
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(DUMP_LIST, dump_list, &query), &answer));
    const Lh__DumpListReply *reply = answer->dump_list;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < reply->n_dumps; i++)
        add_row(&table, reply->dumps[i]);
    LH_TRY(table_print(&table, &call->out));
    command_notes(call, NULL, 0);
    for (size_t i = 0; i < reply->n_dumps; i++)
        if (reply->dumps[i]->failure)
            screen_say(&call->err, "%s failed: %s.", reply->dumps[i]->id, reply->dumps[i]->failure);
    if (!reply->n_dumps)
        screen_say(&call->err, "No dump is waiting.");
    if (reply->n_unanswered)
        screen_say(&call->err, "%zu node%s gave no answer (%s: %s).", reply->n_unanswered,
                   lh_plural(reply->n_unanswered), reply->unanswered[0]->node,
                   reply->unanswered[0]->reason);
    return NULL;
}

static const struct command list_command = {
    .name = "dump list",
    .summary = "List the dumps that wait on nodes",
    .description = "It asks the nodes, so those of a node that is away are missing.",
    .examples = {{"All of them", "leakhound dump list"}},
    .takes = TAKES_NODES | TAKES_PROCESSES | TAKES_JSON,
    .run = run_list,
};

static struct lh_error *run_remove(struct invocation *call)
{
    Lh__DumpRemoveQuery query = LH__DUMP_REMOVE_QUERY__INIT;
    query.id = call->words.items[0];
    LH_TRY(lh_dump_id_parse(query.id, &(struct lh_dump_id){0}));
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(DUMP_REMOVE, dump_remove, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->dump_remove->base);
    screen_say(&call->out, "Removed %s.", answer->dump_remove->id);
    return NULL;
}

static const struct command remove_command = {
    .name = "dump remove",
    .words_usage = "ID",
    .summary = "Remove a dump from its node",
    .description = "One that is being taken is broken off, and its process resumes.",
    .examples = {{"By its id", "leakhound dump remove web-3:5f2a9c01"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_remove,
};

const struct command dump_command = {
    .name = "dump",
    .summary = "Save a running process as a core file",
    .description = "gdb opens it, and so do why, top and status. It needs an operator, and a node "
                   "that has allow-dump.",
    SUBCOMMANDS(&take_command, &list_command, &fetch_command, &remove_command),
    .default_subcommand = &take_command,
};
