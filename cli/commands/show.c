#include "server/analysis/show/show.h"

#include "cli/command.h"
#include "cli/files/source.h"
#include "cli/remote/remote.h"
#include "cli/text/evidence.h"
#include "cli/text/next_step.h"
#include "proto/question.h"

// More would push the finding's own figures off the screen.
enum { FEW_LISTED = 10 };

static struct lh_error *look_up(struct invocation *call, Lh__ShowReply **reply)
{
    Lh__ShowQuery query = LH__SHOW_QUERY__INIT;
    query.select = &call->shared.select;
    query.id = call->words.items[0];
    query.limit =
        call->shared.json || call->shared.is_limit_given ? call->shared.limit : FEW_LISTED;
    struct lh_label prefix;
    LH_TRY(lookup_parse(query.id, &prefix));
    if (call->words.count > 1) {
        LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
        LH_TRY(source_read(call, call->words.items + 1, call->words.count - 1, &fleet));
        return show_compute(&call->arena, &fleet, &query, reply);
    }
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SHOW, show, &query), &answer));
    *reply = answer->show;
    return NULL;
}

static struct lh_error *run_show(struct invocation *call)
{
    Lh__ShowReply *reply;
    LH_TRY(look_up(call, &reply));
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    evidence_print(reply, &call->out);
    struct next_step next = {.select = &call->shared.select, .file_count = call->words.count - 1};
    next_step_print_why(&next, reply->finding, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command show_command = {
    .name = "show",
    .words_usage = "ID [FILE...]",
    .summary = "Show the evidence for one finding",
    .description =
        "It gives the rate, the growth on each node and in each version, the blocks by age and by "
        "size, the callers and callees of the frame to blame, and the whole stack. ID comes from "
        "'leakhound leaks', and its first digits will do. Given the FILEs that leaks was given, it "
        "needs no server. As text it lists 10 nodes, callers and callees unless --limit is given.",
    .examples = {{"A finding of the fleet", "leakhound show 7f3a9c"},
                 {"On every node, over the last day", "leakhound show 7f3a --since 1d --limit 0"},
                 {"A finding of a soak test", "leakhound show 7f3a9c soak.jsonl"}},
    .min_words = 1,
    .max_words = ANY_WORDS,
    .takes = TAKES_SELECTION | TAKES_LIMIT | TAKES_SYMBOLS | TAKES_FILES | TAKES_JSON,
    .file_use = FILES_FOR_RATES,
    .run = run_show,
};
