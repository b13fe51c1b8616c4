#include "server/analysis/top.h"

#include "cli/command.h"
#include "cli/files/source.h"
#include "cli/remote/remote.h"
#include "cli/text/next_step.h"
#include "cli/text/stack_lists.h"
#include "proto/question.h"

static struct lh_error *compute_from_files(struct invocation *call, Lh__TopQuery *query,
                                           Lh__TopReply **reply)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    LH_TRY(source_read(call, call->words.items, call->words.count, &fleet));
    query->kind = call->shared.kind;
    char *note = NULL;
    LH_TRY(source_prefer_running(call, &fleet, &note));
    LH_TRY(top_compute(&call->arena, &fleet, query, reply));
    LH_TRY_ALLOC(!note || LH_PB_ADD(&call->arena, *reply, notes, note));
    return NULL;
}

static struct lh_error *compute(struct invocation *call, Lh__TopReply **reply)
{
    Lh__TopQuery query = LH__TOP_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    query.kind = call->shared.kind;
    query.has_kind = call->shared.is_kind_given;
    LH_PB_SET(&query, all, call->shared.all);
    LH_PB_SET(&query, by, call->shared.by);
    if (call->words.count)
        return compute_from_files(call, &query, reply);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(TOP, top, &query), &answer));
    *reply = answer->top;
    return NULL;
}

static struct lh_error *run_top(struct invocation *call)
{
    Lh__TopReply *reply;
    LH_TRY(compute(call, &reply));
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    if (reply->by == LH__GROUPING__STACK)
        stack_list_print_top(reply, call->shared.frames, &call->out);
    else
        LH_TRY(stack_list_tabulate_top(&call->arena, reply, &call->out));
    const Lh__TopStack *first = reply->n_stacks ? reply->stacks[0] : NULL;
    if (!call->words.count && reply->kind == LH__KIND__MANAGED && first && first->n_frames)
        next_step_print_type(&call->shared.select, first->frames[0]->function, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command top_command = {
    .name = "top",
    .words_usage = "[FILE...]",
    .summary = "Show which stacks hold the most memory",
    .description =
        "It adds up the latest snapshot of each running process; with --pid it also shows the last "
        "snapshot of one that has ended. Large blocks are those of 85,000 bytes and up. Given "
        "FILEs or folders (- is stdin), it needs no server. It reads cores, snapshot lines, folded "
        "stacks, or what UMDH, SOS, pprof, jemalloc or gperftools wrote.",
    .examples = {{"One service, on all its nodes", "leakhound top --service checkout"},
                 {"Which library holds the heap", "leakhound top --pid 4211 --by module"},
                 {"What a killed process held, in full", "leakhound top --pid 4211 --frames 0"},
                 {"A core, with the binaries of its build", "leakhound top core --symbols build/"}},
    .max_words = ANY_WORDS,
    .takes = TAKES_SELECTION | TAKES_ALL | TAKES_KIND | TAKES_BY | TAKES_LIMIT | TAKES_FRAMES |
             TAKES_SYMBOLS | TAKES_FILES | TAKES_JSON,
    .file_use = FILES_FOR_LATEST,
    .run = run_top,
};
