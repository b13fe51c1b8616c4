#include <stdlib.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/remote/hunt_follow.h"
#include "cli/remote/remote.h"
#include "cli/text/hunts.h"
#include "cli/text/next_step.h"
#include "proto/question.h"

enum { NOT_GIVEN = -1 };

struct settings {
    char *nodes;
    int64_t for_ms, every_ms, sample_bytes, max_pause_ms;
    bool wait;
};

static const struct settings defaults = {.for_ms = NOT_GIVEN,
                                         .every_ms = NOT_GIVEN,
                                         .sample_bytes = NOT_GIVEN,
                                         .max_pause_ms = NOT_GIVEN};

static const struct lh_option start_options[] = {
    {"nodes", "N|N%", LH_OPTION_TEXT, offsetof(struct settings, nodes),
     "How many to sample (default: 10%, from 5 to 50)"},
    {"for", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, for_ms),
     "Give up after this long (default: 6h)"},
    {"every", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, every_ms),
     "Between snapshots (default: 5m; less in a short hunt)"},
    {"sample-bytes", "SIZE", LH_OPTION_SIZE, offsetof(struct settings, sample_bytes),
     "The mean bytes between samples (default: 64K)"},
    {"max-pause", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, max_pause_ms),
     "Of each managed snapshot (default: 2s)"},
    {"wait", NULL, LH_OPTION_FLAG, offsetof(struct settings, wait),
     "Follow it to its end, and print its report"},
};

static struct lh_error *parse_nodes(const char *text, Lh__HuntStartQuery *query)
{
    char *end;
    double number = strtod(text, &end);
    bool is_plain = end == text + strspn(text, "0123456789.") && number > 0;
    if (is_plain && strcmp(end, "%") == 0 && number <= 100)
        LH_PB_SET(query, share_of_nodes, number / 100);
    else if (is_plain && !*end && !strchr(text, '.') && number <= INT32_MAX)
        LH_PB_SET(query, nodes, (int64_t)number);
    else
        return lh_error_new(LH_USAGE,
                            "--nodes: '%s' is neither a number of nodes, such as 5, nor a share "
                            "of them up to 100%%, such as 10%%",
                            text);
    return NULL;
}

static struct lh_error *make_start_query(struct invocation *call, Lh__HuntStartQuery *query)
{
    const struct settings *settings = call->settings;
    query->select = &call->shared.select;
    if (settings->for_ms != NOT_GIVEN)
        LH_PB_SET(query, for_ms, settings->for_ms);
    if (settings->every_ms != NOT_GIVEN)
        LH_PB_SET(query, every_ms, settings->every_ms);
    if (settings->sample_bytes != NOT_GIVEN)
        LH_PB_SET(query, sample_bytes, settings->sample_bytes);
    if (settings->max_pause_ms != NOT_GIVEN)
        LH_PB_SET(query, max_pause_ms, settings->max_pause_ms);
    if (call->shared.is_kind_given)
        LH_PB_SET(query, kind, call->shared.kind);
    return settings->nodes ? parse_nodes(settings->nodes, query) : NULL;
}

static char *id_given(const struct invocation *call)
{
    return call->words.count ? call->words.items[0] : NULL;
}

static struct lh_error *print_report(struct invocation *call, const Lh__HuntReport *report)
{
    if (call->shared.json)
        return screen_json(&call->out, &report->base);
    return hunts_print_report(&call->arena, report, call->shared.limit, &call->out);
}

static struct lh_error *follow_and_report(struct invocation *call, char *id,
                                          const Lh__Hunt *started, struct screen *progress)
{
    Lh__HuntReport *report;
    LH_TRY(hunt_follow(call, id, started, progress, &report));
    screen_end_line(progress);
    const Lh__Hunt *hunt = report->hunt;
    if (hunt->ending == LH__HUNT__ENDING__HALTED || hunt->ending == LH__HUNT__ENDING__NO_PROCESS)
        call->status = EXIT_FAILURE;
    return print_report(call, report);
}

static struct lh_error *run_start(struct invocation *call)
{
    const struct settings *settings = call->settings;
    Lh__HuntStartQuery query = LH__HUNT_START_QUERY__INIT;
    LH_TRY(make_start_query(call, &query));
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(HUNT_START, hunt_start, &query), &answer));
    const Lh__HuntStartReply *reply = answer->hunt_start;
    if (settings->wait) {
        hunts_print_plan(reply->hunt, &call->err);
        return follow_and_report(call, reply->id, reply->hunt, &call->err);
    }
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    hunts_print_plan(reply->hunt, &call->out);
    next_step_say(&call->out, 2, "leakhound hunt watch %s", reply->id);
    return NULL;
}

static struct lh_error *run_list(struct invocation *call)
{
    Lh__HuntListQuery query = LH__HUNT_LIST_QUERY__INIT;
    query.limit = call->shared.limit;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(HUNT_LIST, hunt_list, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->hunt_list->base);
    if (!answer->hunt_list->n_hunts)
        screen_say(&call->err, "There has been no hunt. 'leakhound hunt start' begins one.");
    return hunts_print_list(&call->arena, answer->hunt_list, &call->out);
}

static struct lh_error *run_watch(struct invocation *call)
{
    return follow_and_report(call, id_given(call), NULL,
                             call->shared.json ? &call->err : &call->out);
}

static struct lh_error *run_report(struct invocation *call)
{
    Lh__HuntReportQuery query = LH__HUNT_REPORT_QUERY__INIT;
    query.id = id_given(call);
    query.limit = call->shared.limit;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(HUNT_REPORT, hunt_report, &query), &answer));
    return print_report(call, answer->hunt_report);
}

static struct lh_error *run_stop(struct invocation *call)
{
    Lh__HuntStopQuery query = LH__HUNT_STOP_QUERY__INIT;
    query.id = id_given(call);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(HUNT_STOP, hunt_stop, &query), &answer));
    const Lh__HuntStopReply *reply = answer->hunt_stop;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    if (reply->was_over)
        screen_say(&call->out, "Hunt %s was over already. %s", reply->id, reply->hunt->summary);
    else
        screen_say(&call->out, "Hunt %s is stopping%s.", reply->id,
                   reply->hunt->kind == LH__KIND__MANAGED ? "" : ", and puts its processes back");
    next_step_say(&call->out, 2, "leakhound hunt %s %s",
                  reply->hunt->has_ended_unix_ms ? "report" : "watch", reply->id);
    return NULL;
}

static const struct command start_command = {
    .name = "hunt start",
    .summary = "Sample a few nodes until the leak is named",
    .description = "It picks the nodes whose counters grow most and some that do not, attaches "
                   "where they allow it, ends once the verdict is firm, and puts every process "
                   "back. With no --service or --pid, it finds the service from counters. With "
                   "--kind managed it "
                   "pauses .NET processes for their types instead, and names the methods that "
                   "allocate those which grow.",
    .examples = {{"From a service to a line of code",
                  "leakhound hunt start --service checkout --wait"},
                 {"Something in this zone leaks", "leakhound hunt start --label zone=eu-1"},
                 {"A faint leak: more nodes, for longer",
                  "leakhound hunt start --service checkout --nodes 25% --for 2d"}},
    .takes = TAKES_NODES | TAKES_PROCESSES | TAKES_KIND | TAKES_LIMIT | TAKES_JSON,
    OWN_OPTIONS(start_options, defaults),
    .run = run_start,
};

static const struct command list_command = {
    .name = "hunt list",
    .summary = "List the hunts, newest first",
    .description = "NODES counts those that were sampled, of those that run the service.",
    .examples = {{"What has been hunted", "leakhound hunt list"}},
    .takes = TAKES_LIMIT | TAKES_JSON,
    .run = run_list,
};

static const struct command watch_command = {
    .name = "hunt watch",
    .words_usage = "[ID]",
    .summary = "Follow a hunt to its end, and print its report",
    .description = "It shows what each node answered or refused, and waits while the server is "
                   "away. Ctrl-C leaves the hunt running.",
    .examples = {{"Follow the newest hunt", "leakhound hunt watch"}},
    .max_words = 1,
    .takes = TAKES_LIMIT | TAKES_JSON,
    .run = run_watch,
};

static const struct command report_command = {
    .name = "hunt report",
    .words_usage = "[ID]",
    .summary = "Show what a hunt found, or has found so far",
    .description = "The findings read as those of 'leakhound leaks'. Below them are the processes "
                   "that it chose, and the nodes that were missing.",
    .examples = {{"What the newest hunt found", "leakhound hunt report"}},
    .max_words = 1,
    .takes = TAKES_LIMIT | TAKES_JSON,
    .run = run_report,
};

static const struct command stop_command = {
    .name = "hunt stop",
    .words_usage = "[ID]",
    .summary = "End a hunt now, and put its processes back",
    .description = "What it has found stays in its report. The ID is needed if several are under "
                   "way.",
    .examples = {{"End the hunt that is under way", "leakhound hunt stop"}},
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_stop,
};

const struct command hunt_command = {
    .name = "hunt",
    .summary = "Go from a service that grows to the line that leaks",
    .description = "A hunt runs on the server, and needs no restart of the service.",
    SUBCOMMANDS(&start_command, &list_command, &watch_command, &report_command, &stop_command),
};
