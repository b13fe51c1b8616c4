#include "server/analysis/leaks.h"

#include "cli/command.h"
#include "cli/files/source.h"
#include "cli/remote/remote.h"
#include "cli/text/findings.h"
#include "proto/question.h"

static struct lh_error *judge(struct invocation *call, Lh__LeaksReply **reply)
{
    Lh__LeaksQuery query = LH__LEAKS_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    if (call->words.count) {
        LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
        LH_TRY(source_read(call, call->words.items, call->words.count, &fleet));
        return leaks_judge(&call->arena, &fleet, &query, reply);
    }
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(LEAKS, leaks, &query), &answer));
    *reply = answer->leaks;
    return NULL;
}

static struct lh_error *run_leaks(struct invocation *call)
{
    Lh__LeaksReply *reply;
    LH_TRY(judge(call, &reply));
    struct next_step next = {&call->shared.select, call->words.items, call->words.count,
                             call->shared.symbols, call->shared.file_words};
    if (call->shared.json)
        LH_TRY(screen_json(&call->out, &reply->base));
    else
        findings_print(reply, &next, &call->out);
    // Or a misspelt service, or a probe that was left out, would pass every build.
    if (call->shared.check && !reply->processes)
        return lh_error_new(LH_NOT_FOUND, "--check has no sampled process to judge");
    if (call->shared.check && findings_fail_check(reply))
        call->status = EXIT_LEAK_FOUND;
    return NULL;
}

const struct command leaks_command = {
    .name = "leaks",
    .words_usage = "[FILE...]",
    .summary = "Show what leaks, most important first",
    .description = "A leak is a call site whose blocks keep being born and survive; memory that is "
                   "only large is listed as level. Given FILEs or folders (- is stdin), it needs "
                   "no server. It reads cores, snapshot lines, folded stacks, or what UMDH, SOS, "
                   "pprof, jemalloc or gperftools wrote.",
    .examples = {{"The whole fleet", "leakhound leaks"},
                 {"One service, lately", "leakhound leaks --service checkout --since 6h"},
                 {"Fail a build if a soak test leaked", "leakhound leaks --check soak.jsonl"},
                 {"Another tool's dumps, taken hourly", "leakhound leaks dumps/ --every 1h"}},
    .max_words = ANY_WORDS,
    .takes = TAKES_SELECTION | TAKES_LIMIT | TAKES_CHECK | TAKES_SYMBOLS | TAKES_FILES | TAKES_JSON,
    .file_use = FILES_FOR_RATES,
    .run = run_leaks,
};
