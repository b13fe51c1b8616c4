#include "server/analysis/why/why.h"

#include <inttypes.h>
#include <unistd.h>

#include "agent/heap/scan.h"
#include "base/calendar.h"
#include "cli/files/core_file.h"
#include "cli/remote/remote.h"
#include "cli/text/holders.h"
#include "proto/control.h"
#include "proto/question.h"
#include "proto/why.h"
#include "server/analysis/identity/lookup.h"
#include "server/analysis/why/check.h"

enum { SLOW_SCAN_BYTES = 128 * LH_MIB };

struct settings {
    char *type;
    int64_t max_pause_ms;
    bool last;
};

static const struct settings defaults = {.max_pause_ms = LH_WHY_USUAL_PAUSE_MS};

static const struct lh_option options[] = {
    {"type", "NAME", LH_OPTION_TEXT, offsetof(struct settings, type), "Only this C++ or .NET type"},
    {"max-pause", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, max_pause_ms),
     "The longest pause to allow (default: 2s)"},
    {"last", NULL, LH_OPTION_FLAG, offsetof(struct settings, last),
     "The latest answer for this finding; it pauses nothing"},
};

static struct lh_error *scan_core(struct invocation *call, const char *path, Lh__WhyReply **reply)
{
    const struct settings *settings = call->settings;
    const Lh__Selection *select = &call->shared.select;
    if (select->service || select->node || select->version || select->has_pid || select->n_labels)
        return lh_error_new(LH_USAGE, "a core is of one process, so it takes no selection");
    if (call->shared.kind != LH__KIND__HEAP)
        return lh_error_new(LH_USAGE, "in a core, why covers only --kind heap");
    LH_AUTO(core_file_close) struct core_file file = {0};
    LH_TRY(core_file_open(&call->arena, path, &file));
    Lh__HeapScan *scan;
    struct scan_options wish = {
        .most_stacks = call->shared.limit ? LH_MAX(call->shared.limit, (uint32_t)LH_WHY_MOST_STACKS)
                                          : UINT32_MAX};
    LH_TRY(lh_error_wrap(heap_scan(&call->arena, &file.core, wish, &scan), "%s%s", path,
                         file.core.is_cut ? ", which is cut short" : ""));
    LH_TRY(lh_error_wrap(scan_check(scan), "the scan of %s", path));
    struct lh_stack *stacks;
    LH_TRY(core_file_name_stacks(call, &file, scan->stacks, &call->arena, &stacks));
    return why_compute(&call->arena, &(struct named_scan){.scan = scan, .stacks = stacks},
                       (struct why_wish){call->shared.limit, settings->type}, reply);
}

static struct lh_error *announce(struct invocation *call, const Lh__WhyPlanReply *plan)
{
    const Lh__WhyTarget *target = plan->target;
    screen_notes(&call->err, plan->notes, plan->n_notes);
    if (target->kind == LH__KIND__MANAGED) {
        screen_say(&call->err,
                   "Pausing %s (pid %" PRId64 " on %s) for about %s while .NET writes its heap "
                   "graph, into about %s of its own memory.",
                   target->service, target->pid, target->node,
                   lh_format_pause(plan->plan->pause_us).text,
                   lh_format_size(plan->plan->bytes).text);
        return screen_flush(&call->err);
    }
    screen_say(&call->err, "Pausing %s (pid %" PRId64 " on %s) for about %s to copy %s.",
               target->service, target->pid, target->node,
               lh_format_pause(plan->plan->pause_us).text, lh_format_size(plan->plan->bytes).text);
    if (plan->plan->bytes >= SLOW_SCAN_BYTES)
        screen_say(&call->err, "It runs on while the copy is scanned, which may take minutes.");
    return screen_flush(&call->err);
}

static struct lh_error *scan_process(struct invocation *call, char *id, Lh__WhyReply **reply)
{
    const struct settings *settings = call->settings;
    if (!id && !call->shared.select.has_pid && !call->shared.select.service)
        return lh_error_new(LH_USAGE, "why needs a finding's id, a core, --pid or --service");
    Lh__WhyPlanQuery planning = LH__WHY_PLAN_QUERY__INIT;
    planning.select = &call->shared.select;
    planning.id = id;
    planning.has_kind = call->shared.is_kind_given;
    planning.kind = call->shared.kind;
    planning.max_pause_ms = settings->max_pause_ms;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(WHY_PLAN, why_plan, &planning), &answer));
    LH_TRY(announce(call, answer->why_plan));
    Lh__WhyQuery query = LH__WHY_QUERY__INIT;
    query.target = answer->why_plan->target;
    query.max_pause_ms = settings->max_pause_ms;
    query.limit = call->shared.limit;
    query.type = settings->type;
    LH_TRY(remote_await(call, "Following pointers", LH_QUERY(WHY, why, &query), &answer));
    *reply = answer->why;
    return NULL;
}

/// A file comes first, as reading one stops no process.
static bool is_path(const char *word)
{
    struct lh_error *not_an_id = lookup_parse(word, &(struct lh_label){""});
    bool is_path = not_an_id || core_file_is_one(word);
    lh_error_free(not_an_id);
    return is_path;
}

static void print_reply(struct invocation *call, const Lh__WhyReply *reply)
{
    struct holders_view view = {call->shared.frames, .shows_all = call->shared.is_limit_given};
    holders_print(reply, view, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
}

static struct lh_error *show_last(struct invocation *call, char *id)
{
    if (!id || ((const struct settings *)call->settings)->type)
        return lh_error_new(LH_USAGE, "--last needs a finding's id, and takes no --type");
    Lh__FindingIdQuery query = LH__FINDING_ID_QUERY__INIT;
    query.id = id;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(WHY_LAST, why_last, &query), &answer));
    const Lh__WhyLastReply *last = answer->why_last;
    if (call->shared.json)
        return screen_json(&call->out, &last->base);
    if (!last->why)
        return lh_error_new(LH_NOT_FOUND,
                            "no answer is kept for %1$s; an operator gets one with 'leakhound why "
                            "%1$s'",
                            id);
    screen_say(&call->err, "As %s was told at %s.", last->user,
               lh_format_local_time(last->time_unix_ms).text);
    LH_TRY(screen_flush(&call->err));
    print_reply(call, last->why);
    return NULL;
}

static struct lh_error *run_why(struct invocation *call)
{
    const struct settings *settings = call->settings;
    LH_TRY(lh_max_pause_check(settings->max_pause_ms));
    char *word = call->words.count ? call->words.items[0] : NULL;
    if (settings->last)
        return show_last(call, word);
    bool is_core = word && is_path(word);
    if (is_core && !strpbrk(word, "/.") && access(word, F_OK))
        return lh_error_new(LH_USAGE,
                            "'%s' is neither a file nor a finding's id; to select a service or a "
                            "process, give --service or --pid",
                            word);
    Lh__WhyReply *reply;
    LH_TRY(is_core ? scan_core(call, word, &reply) : scan_process(call, word, &reply));
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    print_reply(call, reply);
    return NULL;
}

const struct command why_command = {
    .name = "why",
    .words_usage = "[ID | CORE]",
    .summary = "Show whether memory is lost, or who holds it",
    .description =
        "It stops one process while its memory is copied, and then follows every "
        "pointer in the copy, on the node. It says how long the pause will be before it "
        "begins. ID comes from 'leakhound leaks', and picks the process that has most "
        "of that finding; --service picks the largest. The node needs 'allow-why = yes' "
        "in its agent's config. Given a CORE, it needs no server. As text it lists only the few "
        "stacks that matter most, unless --limit is given; --frames 0 also shows paths in full. "
        "On a .NET process it tells what roots each managed type, which needs 'allow-heap-graph = "
        "yes'; --kind heap scans that process's native heap instead.",
    .examples = {{"Who holds a finding's blocks", "leakhound why 7f3a9c"},
                 {"The largest holders of one process", "leakhound why --pid 4211"},
                 {"What roots a .NET type", "leakhound why --service shop --type 'byte[]'"},
                 {"One type, in a core", "leakhound why checkout.core --type Session"}},
    .max_words = 1,
    .takes = TAKES_NODES | TAKES_PROCESSES | TAKES_KIND | TAKES_SYMBOLS | TAKES_LIMIT |
             TAKES_FRAMES | TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_why,
};
