#include "cli/text/counters.h"

#include "cli/command.h"
#include "cli/files/source.h"
#include "cli/remote/remote.h"
#include "proto/question.h"
#include "server/analysis/counter_list.h"

struct settings {
    bool now, all;
};

static const struct settings defaults = {0};

static const struct lh_option options[] = {
    {"now", NULL, LH_OPTION_FLAG, offsetof(struct settings, now), "Take a sample first"},
    {"all", NULL, LH_OPTION_FLAG, offsetof(struct settings, all),
     "Every series or column in full, and ended processes"},
};

static struct lh_error *fetch(struct invocation *call, Lh__CountersQuery *query,
                              Lh__CountersReply **reply)
{
    if (call->words.count) {
        LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
        call->shared.hints.as_written = query->all;
        if (query->all && !call->shared.is_limit_given)
            query->limit = 0;
        LH_TRY(source_read_counters(call, &fleet));
        return counter_list_make(&call->arena, &fleet, query, reply);
    }
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(COUNTERS, counters, query), &answer));
    *reply = answer->counters;
    return NULL;
}

static struct lh_error *run_counters(struct invocation *call)
{
    const struct settings *settings = call->settings;
    if (settings->now && call->words.count)
        return lh_error_new(LH_USAGE, "--now samples running processes; leave out the file");
    Lh__CountersQuery query = LH__COUNTERS_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    LH_PB_SET(&query, now, settings->now);
    LH_PB_SET(&query, all, settings->all);
    Lh__CountersReply *reply;
    LH_TRY(fetch(call, &query, &reply));
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    LH_TRY(counters_print(&call->arena, &query, reply, &call->out));
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command counters_command = {
    .name = "counters",
    .words_usage = "[FILE...]",
    .summary = "Draw the memory, threads and files of processes and nodes",
    .description = "Every process has counters, with or without the probe. One process or node is "
                   "drawn in full; several get a line each, those that grew most first. With no "
                   "--since it looks back seven days. Given FILEs, such as PerfMon's logs, it "
                   "needs no server.",
    .examples = {{"What has grown lately", "leakhound counters --since 6h"},
                 {"One process, up to this moment", "leakhound counters --pid 4211 --now"},
                 {"A node and its processes", "leakhound counters --node web-1"},
                 {"Every column of a PerfMon log", "leakhound counters perf.csv --all"}},
    .max_words = ANY_WORDS,
    .takes = TAKES_SELECTION | TAKES_LIMIT | TAKES_FILES | TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_counters,
};
