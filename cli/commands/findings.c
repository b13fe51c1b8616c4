#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/tracked_findings.h"
#include "proto/question.h"

enum { NOT_GIVEN = -1 };

struct settings {
    lh_texts states;
    bool all;
    char *frame, *service, *reason;
    int64_t for_ms;
};

static const struct settings defaults = {.for_ms = NOT_GIVEN};

#define AT(field) offsetof(struct settings, field)

static const struct lh_option list_options[] = {
    {"state", "STATE", LH_OPTION_TEXTS, AT(states), "Only findings in this state; repeatable"},
    {"all", NULL, LH_OPTION_FLAG, AT(all), "Include muted, fixed and lapsed findings"},
};

#define PATTERN_OPTIONS                                                                            \
    {"frame", "PATTERN", LH_OPTION_TEXT, AT(frame), "A function, file or module; * is any text"},  \
    {                                                                                              \
        "service", "NAME", LH_OPTION_TEXT, AT(service), "With --frame: only in this service"       \
    }

static const struct lh_option mute_options[] = {
    {"reason", "TEXT", LH_OPTION_TEXT, AT(reason), "Why, for whoever finds it muted; required"},
    {"for", "DURATION", LH_OPTION_DURATION, AT(for_ms), "How long (default: 30d)"},
    PATTERN_OPTIONS,
};

static const struct lh_option unmute_options[] = {PATTERN_OPTIONS};

static struct lh_error *run_list(struct invocation *call)
{
    const struct settings *settings = call->settings;
    Lh__FindingsListQuery query = LH__FINDINGS_LIST_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    if (settings->all && settings->states.count)
        return lh_error_new(LH_USAGE, "--all lists every state, so leave out either it or --state");
    LH_PB_SET(&query, all, settings->all);
    for (size_t i = 0; i < settings->states.count; i++) {
        int state;
        LH_TRY(lh_error_wrap(
            lh_pb_enum_parse(&lh__finding__state__descriptor, settings->states.items[i], &state),
            "--state"));
        LH_TRY_ALLOC(LH_PB_ADD(&call->arena, &query, states, (Lh__Finding__State)state));
    }
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(FINDINGS_LIST, findings_list, &query), &answer));
    const Lh__FindingsListReply *reply = answer->findings_list;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    if (!reply->n_findings)
        screen_say(&call->err, query.all || query.n_states ? "There is no such finding."
                                                           : "No finding is open.");
    tracked_print_list(reply, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

/// `lead` says what became of the reply's mute.
static struct lh_error *report_change(struct invocation *call, const char *lead,
                                      const Lh__FindingsChangeReply *reply)
{
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    tracked_print_change(lead, reply, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

static Lh__FindingIdQuery id_query(const struct invocation *call)
{
    Lh__FindingIdQuery query = LH__FINDING_ID_QUERY__INIT;
    query.id = call->words.items[0];
    return query;
}

static struct lh_error *run_ack(struct invocation *call)
{
    Lh__FindingIdQuery query = id_query(call);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(FINDINGS_ACK, findings_ack, &query), &answer));
    return report_change(call, NULL, answer->findings_ack);
}

static struct lh_error *run_reopen(struct invocation *call)
{
    Lh__FindingIdQuery query = id_query(call);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(FINDINGS_REOPEN, findings_reopen, &query), &answer));
    return report_change(call, NULL, answer->findings_reopen);
}

static struct lh_error *run_mute(struct invocation *call)
{
    const struct settings *settings = call->settings;
    if (!settings->reason)
        return lh_error_new(LH_USAGE, "a mute needs --reason, for whoever finds it later");
    Lh__FindingsMuteQuery query = LH__FINDINGS_MUTE_QUERY__INIT;
    query.id = call->words.count ? call->words.items[0] : NULL;
    query.frame = settings->frame;
    query.service = settings->service;
    query.reason = settings->reason;
    if (settings->for_ms != NOT_GIVEN)
        LH_PB_SET(&query, for_ms, settings->for_ms);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(FINDINGS_MUTE, findings_mute, &query), &answer));
    return report_change(call, "Muted", answer->findings_mute);
}

static struct lh_error *run_unmute(struct invocation *call)
{
    const struct settings *settings = call->settings;
    Lh__FindingsUnmuteQuery query = LH__FINDINGS_UNMUTE_QUERY__INIT;
    query.id = call->words.count ? call->words.items[0] : NULL;
    query.frame = settings->frame;
    query.service = settings->service;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(FINDINGS_UNMUTE, findings_unmute, &query), &answer));
    return report_change(call, "Lifted the mute of", answer->findings_unmute);
}

static struct lh_error *run_mutes(struct invocation *call)
{
    Lh__FindingsMutesQuery query = LH__FINDINGS_MUTES_QUERY__INIT;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(FINDINGS_MUTES, findings_mutes, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->findings_mutes->base);
    if (!answer->findings_mutes->n_mutes)
        screen_say(&call->err, "Nothing is muted.");
    return tracked_print_mutes(&call->arena, answer->findings_mutes, &call->out);
}

static struct lh_error *run_history(struct invocation *call)
{
    Lh__FindingIdQuery query = id_query(call);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(FINDINGS_HISTORY, findings_history, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->findings_history->base);
    return tracked_print_history(&call->arena, answer->findings_history, &call->out);
}

static const struct command list_command = {
    .name = "findings list",
    .summary = "List the findings, most urgent first",
    .description = "Without --state or --all it lists those that are open, reopened or "
                   "acknowledged. The other states are muted, fixed and lapsed.",
    .examples = {{"What needs attention", "leakhound findings"},
                 {"What was fixed this week", "leakhound findings --state fixed --since 1w"}},
    .takes = TAKES_SELECTION | TAKES_LIMIT | TAKES_JSON,
    OWN_OPTIONS(list_options, defaults),
    .run = run_list,
};

static const struct command history_command = {
    .name = "findings history",
    .words_usage = "ID",
    .summary = "Show each change of a finding, and who made it",
    .description = "The first change and the latest 49 are kept.",
    .examples = {{"When it opened, and where it stopped", "leakhound findings history 7f3a9c"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_history,
};

static const struct command ack_command = {
    .name = "findings ack",
    .words_usage = "ID",
    .summary = "Say that someone is looking into a finding",
    .description = "It is listed after the open ones. You are still told if it nears the memory "
                   "limit or is fixed.",
    .examples = {{"Take it on", "leakhound findings ack 7f3a9c"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_ack,
};

static const struct command mute_command = {
    .name = "findings mute",
    .words_usage = "[ID]",
    .summary = "Silence a finding, or all with some frame, for a time",
    .description = "A muted finding sends no notifications, and does not fail 'leaks --check'. "
                   "A pattern also covers findings that are yet to come.",
    .examples = {{"One finding",
                  "leakhound findings mute 7f3a9c --reason 'fix is in 2.4' --for 2w"},
                 {"A library", "leakhound findings mute --frame 'libvendor*' --reason reported"}},
    .max_words = 1,
    .takes = TAKES_JSON,
    OWN_OPTIONS(mute_options, defaults),
    .run = run_mute,
};

static const struct command unmute_command = {
    .name = "findings unmute",
    .words_usage = "[ID]",
    .summary = "End a mute early",
    .description = "Name the mute as it was made: by id, or by its pattern and service.",
    .examples = {{"One finding", "leakhound findings unmute 7f3a9c"},
                 {"A pattern", "leakhound findings unmute --frame 'libvendor*'"}},
    .max_words = 1,
    .takes = TAKES_JSON,
    OWN_OPTIONS(unmute_options, defaults),
    .run = run_unmute,
};

static const struct command mutes_command = {
    .name = "findings mutes",
    .summary = "List the mutes, with who made them and why",
    .description = "The first to run out comes first.",
    .examples = {{"All of them", "leakhound findings mutes"}},
    .takes = TAKES_JSON,
    .run = run_mutes,
};

static const struct command reopen_command = {
    .name = "findings reopen",
    .words_usage = "ID",
    .summary = "Open a fixed, lapsed or acknowledged finding again",
    .description = "The version in which it seemed fixed then counts as one that has the leak.",
    .examples = {{"It was not fixed after all", "leakhound findings reopen 7f3a9c"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_reopen,
};

const struct command findings_command = {
    .name = "findings",
    .summary = "Follow leaks from open to fixed; acknowledge or mute them",
    .description = "The server judges every service as its snapshots arrive. It opens a finding "
                   "when a leak persists, and marks it fixed once it would have shown again and "
                   "has not.",
    SUBCOMMANDS(&list_command, &history_command, &ack_command, &mute_command, &unmute_command,
                &mutes_command, &reopen_command),
    .default_subcommand = &list_command,
};
