#include <ctype.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/next_step.h"
#include "cli/text/receivers.h"
#include "proto/question.h"

enum { FORMAT_COUNT = 3, MAX_FILE_BYTES = 256 * LH_KIB };

struct settings {
    char *urls[FORMAT_COUNT]; // by format
    char *secret_path, *ca_path;
    lh_texts services, events;
    bool replace;
};

static const struct settings defaults = {0};

#define AT(field) offsetof(struct settings, field)

static const struct lh_option options[] = {
    {"webhook", "URL", LH_OPTION_TEXT, AT(urls[LH__RECEIVER_FORMAT__WEBHOOK]), "Post signed JSON"},
    {"slack", "URL", LH_OPTION_TEXT, AT(urls[LH__RECEIVER_FORMAT__SLACK]),
     "Post to an incoming webhook of Slack or a look-alike"},
    {"alertmanager", "URL", LH_OPTION_TEXT, AT(urls[LH__RECEIVER_FORMAT__ALERTMANAGER]),
     "Fire and resolve alerts at this Alertmanager"},
    {"service", "NAME", LH_OPTION_TEXTS, AT(services), "Only this service's events; repeatable"},
    {"event", "KIND", LH_OPTION_TEXTS, AT(events), "Only this kind of event; repeatable"},
    {"secret-file", "FILE", LH_OPTION_TEXT, AT(secret_path),
     "Sign a webhook with this (default: make a secret)"},
    {"ca-file", "FILE", LH_OPTION_TEXT, AT(ca_path), "Trust this CA in place of the system's"},
    {"replace", NULL, LH_OPTION_FLAG, AT(replace), "Change the receiver NAME, keeping its queue"},
};

/// Without the byte-order mark and the white space that editors put around it.
static struct lh_error *read_text(struct lh_arena *arena, const char *path, char **text)
{
    static const char mark[] = "\xef\xbb\xbf";
    struct lh_bytes bytes;
    LH_TRY(lh_file_read(arena, strcmp(path, "-") ? path : "/dev/stdin", MAX_FILE_BYTES, &bytes));
    char *start = (char *)bytes.data, *end = start + bytes.len;
    if (strlen(start) != bytes.len)
        return lh_error_new(LH_USAGE, "%s is not text; save it as UTF-8", path);
    start += lh_text_starts_with(start, mark) ? strlen(mark) : 0;
    while (isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        *--end = '\0';
    *text = start;
    return *start ? NULL : lh_error_new(LH_USAGE, "%s is empty", path);
}

static struct lh_error *take_url(struct lh_arena *arena, const struct settings *settings,
                                 Lh__ReceiverSettings *receiver)
{
    size_t given = 0;
    for (size_t format = 0; format < FORMAT_COUNT; format++) {
        if (settings->urls[format]) {
            given++;
            receiver->format = (Lh__ReceiverFormat)format;
            receiver->url = settings->urls[format];
        }
    }
    if (given != 1)
        return lh_error_new(LH_USAGE, "give %sone of --webhook, --slack and --alertmanager",
                            given ? "only " : "");
    return *receiver->url == '@' ? read_text(arena, receiver->url + 1, &receiver->url) : NULL;
}

static struct lh_error *add_kind(struct lh_arena *arena, Lh__ReceiverSettings *receiver, int kind)
{
    for (size_t i = 0; i < receiver->n_events; i++)
        if ((int)receiver->events[i] == kind)
            return NULL;
    return LH_PB_ADD(arena, receiver, events, (Lh__Event__Kind)kind) ? NULL : lh_error_no_memory();
}

static struct lh_error *add_finding_kinds(struct lh_arena *arena, Lh__ReceiverSettings *receiver)
{
    const ProtobufCEnumDescriptor *kinds = &lh__event__kind__descriptor;
    for (unsigned i = 0; i < kinds->n_values; i++)
        if (lh_text_starts_with(kinds->values[i].name, "FINDING_"))
            LH_TRY(add_kind(arena, receiver, kinds->values[i].value));
    return NULL;
}

/// Kinds with commas between them, where "findings" is all that are about one.
static struct lh_error *take_kinds(struct lh_arena *arena, const char *typed,
                                   Lh__ReceiverSettings *receiver)
{
    char *rest = lh_arena_strdup(arena, typed);
    LH_TRY_ALLOC(rest);
    for (char *dash; (dash = strchr(rest, '-'));)
        *dash = '_';
    while (rest) {
        const char *word = strsep(&rest, ",");
        int kind;
        if (strcmp(word, "findings") == 0) {
            LH_TRY(add_finding_kinds(arena, receiver));
        } else {
            LH_TRY(lh_pb_enum_parse(&lh__event__kind__descriptor, word, &kind));
            LH_TRY(add_kind(arena, receiver, kind));
        }
    }
    return NULL;
}

static struct lh_error *take_settings(struct invocation *call, Lh__ReceiverSettings *receiver)
{
    const struct settings *settings = call->settings;
    struct lh_arena *arena = &call->arena;
    receiver->name = call->words.items[0];
    receiver->services = settings->services.items;
    receiver->n_services = settings->services.count;
    for (size_t i = 0; i < settings->events.count; i++)
        LH_TRY(lh_error_wrap(take_kinds(arena, settings->events.items[i], receiver), "--event"));
    LH_TRY(take_url(arena, settings, receiver));
    if (settings->secret_path)
        LH_TRY(lh_error_wrap(read_text(arena, settings->secret_path, &receiver->secret),
                             "--secret-file"));
    if (settings->ca_path)
        LH_TRY(lh_error_wrap(read_text(arena, settings->ca_path, &receiver->ca_pem), "--ca-file"));
    return NULL;
}

static struct lh_error *run_add(struct invocation *call)
{
    Lh__ReceiverSettings receiver = LH__RECEIVER_SETTINGS__INIT;
    LH_TRY(take_settings(call, &receiver));
    Lh__NotifyAddQuery query = LH__NOTIFY_ADD_QUERY__INIT;
    query.settings = &receiver;
    LH_PB_SET(&query, replace, ((const struct settings *)call->settings)->replace);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(NOTIFY_ADD, notify_add, &query), &answer));
    const Lh__NotifyAddReply *reply = answer->notify_add;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    // Stdout has the secret alone, so that it can go straight to a file.
    screen_say(&call->err, "%s %s, which posts to %s.", reply->replaced ? "Changed" : "Added",
               receiver.name, reply->receiver->origin);
    if (reply->secret) {
        screen_say(&call->err, "It signs with this secret, which is not shown again:");
        screen_say(&call->out, "%s", reply->secret);
    }
    command_notes(call, reply->notes, reply->n_notes);
    next_step_say(&call->err, 0, "leakhound notify test %s", receiver.name);
    return NULL;
}

static struct lh_error *run_list(struct invocation *call)
{
    Lh__NotifyListQuery query = LH__NOTIFY_LIST_QUERY__INIT;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(NOTIFY_LIST, notify_list, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->notify_list->base);
    if (!answer->notify_list->n_receivers)
        screen_say(&call->err, "Nobody is notified. 'leakhound notify add' adds a receiver.");
    return receivers_print(&call->arena, answer->notify_list, lh_now_unix_ms(), &call->out);
}

static struct lh_error *run_test(struct invocation *call)
{
    Lh__NotifyTestQuery query = LH__NOTIFY_TEST_QUERY__INIT;
    query.name = call->words.items[0];
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(NOTIFY_TEST, notify_test, &query), &answer));
    const Lh__NotifyTestReply *reply = answer->notify_test;
    if (!reply->delivered)
        call->status = EXIT_FAILURE;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    if (reply->delivered)
        screen_say(&call->out, "%s took the test message (HTTP %u).", reply->receiver->origin,
                   reply->http_status);
    else
        screen_say(&call->err, "%s did not take the test message: %s", reply->receiver->origin,
                   reply->reason ? reply->reason : "no reason was given");
    return NULL;
}

static struct lh_error *run_remove(struct invocation *call)
{
    Lh__NotifyRemoveQuery query = LH__NOTIFY_REMOVE_QUERY__INIT;
    query.name = call->words.items[0];
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(NOTIFY_REMOVE, notify_remove, &query), &answer));
    const Lh__NotifyRemoveReply *reply = answer->notify_remove;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    int64_t pending = reply->receiver->pending;
    if (pending)
        screen_say(&call->out, "Removed %s, and its %s pending notification%s.", query.name,
                   lh_format_count(pending).text, lh_plural((uint64_t)pending));
    else
        screen_say(&call->out, "Removed %s.", query.name);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

static const struct command add_command = {
    .name = "notify add",
    .words_usage = "NAME",
    .summary = "Add a webhook, a Slack channel or an Alertmanager",
    .description =
        "Other users can read a command line, so give a secret URL as @FILE, or as @- on stdin. "
        "The kinds of event are finding_new, finding_reopened, finding_soon_fatal, finding_eased, "
        "finding_fixed, finding_muted and finding_lapsed (together: findings), report, hunt_ended "
        "and "
        "trigger_fired.",
    .examples = {{"Tell a team of its own leaks",
                  "leakhound notify add shop --slack @url.txt --service checkout"},
                 {"Keep an alert firing for each open finding",
                  "leakhound notify add am --alertmanager http://localhost:9093"},
                 {"Post the reports, and print the secret that signs them",
                  "leakhound notify add wiki --webhook @url.txt --event report"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_add,
};

static const struct command list_command = {
    .name = "notify list",
    .summary = "List the receivers, and how sending to them goes",
    .description = "Only the host of a URL is shown, since the rest may be a secret.",
    .examples = {{"See whether notifications get through", "leakhound notify list"}},
    .takes = TAKES_JSON,
    .run = run_list,
};

static const struct command test_command = {
    .name = "notify test",
    .words_usage = "NAME",
    .summary = "Send a test message now",
    .description = "It exits with 1 unless the receiver takes it. If it does, whatever is pending "
                   "follows at once.",
    .examples = {{"Try a receiver", "leakhound notify test shop"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_test,
};

static const struct command remove_command = {
    .name = "notify remove",
    .words_usage = "NAME",
    .summary = "Remove a receiver",
    .description = "Whatever is pending for it is dropped.",
    .examples = {{"Stop telling it", "leakhound notify remove shop"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_remove,
};

const struct command notify_command = {
    .name = "notify",
    .summary = "Send findings and reports to a webhook, Slack or Alertmanager",
    .description = "The server tells each receiver once of each change, and keeps trying one that "
                   "is down.",
    SUBCOMMANDS(&add_command, &list_command, &test_command, &remove_command),
    .default_subcommand = &list_command,
};
