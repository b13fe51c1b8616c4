#include "server/analysis/triage/triage.h"

#include "base/shell.h"
#include "cli/command.h"
#include "cli/files/source.h"
#include "cli/remote/remote.h"
#include "cli/text/triage.h"
#include "proto/question.h"

/// So that the next command reads the files in the same way.
static struct lh_error *add_file_words(struct invocation *call, char **next)
{
    for (size_t i = 0; *next && i < call->shared.file_words.count; i++) {
        const char *word = lh_shell_word(&call->arena, call->shared.file_words.items[i]);
        LH_TRY_ALLOC(word && (*next = lh_arena_printf(&call->arena, "%s %s", *next, word)));
    }
    return NULL;
}

static struct lh_error *judge(struct invocation *call, Lh__TriageReply **reply)
{
    Lh__TriageQuery query = LH__TRIAGE_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.json && !call->shared.is_limit_given ? 0 : call->shared.limit;
    query.fold = !call->shared.json && !query.select->service;
    if (call->words.count) {
        LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
        LH_TRY(source_read_counters(call, &fleet));
        LH_TRY(triage_judge(&call->arena, &fleet, &query, call->words.items, call->words.count,
                            reply));
        for (size_t i = 0; i < (*reply)->n_processes; i++)
            LH_TRY(add_file_words(call, &(*reply)->processes[i]->next));
        for (size_t i = 0; i < (*reply)->n_nodes; i++)
            LH_TRY(add_file_words(call, &(*reply)->nodes[i]->next));
        return NULL;
    }
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(TRIAGE, triage, &query), &answer));
    *reply = answer->triage;
    return NULL;
}

static struct lh_error *run_triage(struct invocation *call)
{
    Lh__TriageReply *reply;
    LH_TRY(judge(call, &reply));
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    triage_print(reply, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command triage_command = {
    .name = "triage",
    .words_usage = "[FILE...]",
    .summary = "Say what kind of growth each process and node has",
    .description = "For every process, with or without the probe: what is still growing, where "
                   "the bytes go, which limit comes first, and what to run next. The processes of "
                   "a service that grow alike are shown as one, unless --service is given. With "
                   "--json all are listed, unless --limit is given. Given FILEs, it needs no "
                   "server.",
    .examples = {{"The whole fleet", "leakhound triage"},
                 {"One node, lately", "leakhound triage --node web-7 --since 6h"},
                 {"A process that was killed", "leakhound triage --pid 4211"},
                 {"A PerfMon log", "leakhound triage perf.csv"}},
    .max_words = ANY_WORDS,
    .takes = TAKES_SELECTION | TAKES_LIMIT | TAKES_FILES | TAKES_JSON,
    .file_use = FILES_FOR_RATES,
    .run = run_triage,
};
