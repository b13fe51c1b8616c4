#include "server/analysis/top.h"

#include "cli/command.h"
#include "cli/source.h"
#include "cli/text/stack_lists.h"

/// A file of one finished run has only ended processes, and those are what is wanted from it.
static void prefer_running(struct lh_fleet *fleet)
{
    size_t running = 0;
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (!fleet->processes.items[i].ended)
            fleet->processes.items[running++] = fleet->processes.items[i];
    if (running)
        fleet->processes.count = running;
}

static struct lh_error *compute(struct invocation *call, Lh__TopReply **reply)
{
    Lh__TopQuery query = LH__TOP_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    LH_PB_SET(&query, kind, call->shared.kind);
    LH_PB_SET(&query, all, call->shared.all);
    if (call->words.count) {
        LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
        LH_TRY(source_read(call, call->words.items, call->words.count, &fleet));
        if (!query.all)
            prefer_running(&fleet);
        return top_compute(&call->arena, &fleet, &query, reply);
    }
    Lh__Answer *answer;
    LH_TRY(source_ask(&call->arena, QUERY(TOP, top, &query), &answer));
    *reply = answer->top;
    return NULL;
}

static struct lh_error *run_top(struct invocation *call)
{
    Lh__TopReply *reply;
    LH_TRY(compute(call, &reply));
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    stack_list_print_top(reply, call->shared.frames, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command top_command = {
    .name = "top",
    .words_usage = "[FILE...]",
    .summary = "Show which stacks hold the most memory",
    .description = "It adds up the latest snapshot of each running process; with --pid it also "
                   "shows the last snapshot of one that has ended. Given FILEs of snapshot lines "
                   "(- is stdin), it needs no server.",
    .examples = {{"One service, on all its nodes", "leakhound top --service checkout"},
                 {"What a killed process held, in full", "leakhound top --pid 4211 --frames 0"}},
    .max_words = ANY_WORDS,
    .takes = TAKES_SELECTION | TAKES_ALL | TAKES_KIND | TAKES_LIMIT | TAKES_FRAMES | TAKES_JSON,
    .run = run_top,
};
