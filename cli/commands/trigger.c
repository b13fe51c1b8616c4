#include "proto/trigger.h"

#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/triggers.h"
#include "proto/dump.h"
#include "proto/question.h"

enum { NOT_GIVEN = -1 };

struct add_settings {
    char *above, *jump, *action;
    int64_t within_ms, cooldown_ms, max_pause_ms;
};

static const struct add_settings add_defaults = {.action = "snapshot",
                                                 .within_ms = NOT_GIVEN,
                                                 .cooldown_ms = LH_DEFAULT_COOLDOWN_MS,
                                                 .max_pause_ms = NOT_GIVEN};

static const struct lh_option add_options[] = {
    {"above", "AMOUNT", LH_OPTION_TEXT, offsetof(struct add_settings, above),
     "Fire at this size or share of the limit: 2G, 60%"},
    {"jump", "AMOUNT", LH_OPTION_TEXT, offsetof(struct add_settings, jump),
     "Fire at a rise by this size or share of the limit"},
    {"within", "DURATION", LH_OPTION_DURATION, offsetof(struct add_settings, within_ms),
     "The time that a jump may take"},
    {"action", "ACTION", LH_OPTION_TEXT, offsetof(struct add_settings, action),
     "snapshot (default), hunt or dump"},
    {"max-pause", "DURATION", LH_OPTION_DURATION, offsetof(struct add_settings, max_pause_ms),
     "The longest pause for a dump (default: 30s)"},
    {"cooldown", "DURATION", LH_OPTION_DURATION, offsetof(struct add_settings, cooldown_ms),
     "The least time between firings (default: 1h)"},
};

static struct lh_error *make_trigger(const struct add_settings *settings, Lh__Trigger *trigger)
{
    if (!settings->above == !settings->jump)
        return lh_error_new(LH_USAGE,
                            "give one condition, such as --above 60%% or --jump 500M --within 5m");
    trigger->condition =
        settings->jump ? LH__TRIGGER__CONDITION__JUMP : LH__TRIGGER__CONDITION__ABOVE;
    LH_TRY(lh_error_wrap(
        lh_trigger_parse_threshold(settings->jump ? settings->jump : settings->above, trigger),
        settings->jump ? "--jump" : "--above"));
    if (settings->within_ms != NOT_GIVEN)
        LH_PB_SET(trigger, within_ms, settings->within_ms);
    int action;
    LH_TRY(lh_error_wrap(
        lh_pb_enum_parse(&lh__trigger__action__descriptor, settings->action, &action), "--action"));
    trigger->action = (Lh__Trigger__Action)action;
    if (settings->max_pause_ms != NOT_GIVEN)
        LH_PB_SET(trigger, max_pause_ms, settings->max_pause_ms);
    else if (trigger->action == LH__TRIGGER__ACTION__DUMP)
        LH_PB_SET(trigger, max_pause_ms, LH_DUMP_USUAL_PAUSE_MS);
    trigger->cooldown_ms = settings->cooldown_ms;
    return lh_trigger_check(trigger);
}

static struct lh_error *run_add(struct invocation *call)
{
    Lh__Trigger trigger = LH__TRIGGER__INIT;
    trigger.name = call->words.items[0];
    trigger.select = &call->shared.select;
    LH_TRY(make_trigger(call->settings, &trigger));
    Lh__TriggerAddQuery query = LH__TRIGGER_ADD_QUERY__INIT;
    query.trigger = &trigger;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(TRIGGER_ADD, trigger_add, &query), &answer));
    const Lh__TriggerAddReply *reply = answer->trigger_add;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    screen_add(&call->out, STYLE_PLAIN, "Added ");
    triggers_print_status(&call->out, reply->status);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

static const struct command add_command = {
    .name = "trigger add",
    .words_usage = "NAME",
    .summary = "Add a trigger",
    .description =
        "The condition is on one process's private bytes. Its limit is the lowest of its cgroups', "
        "or else the node's memory. A process fires once, and again only after it has fallen back. "
        "The cool-down holds for each service on each node.",
    .examples = {{"Keep a snapshot from before an OOM kill",
                  "leakhound trigger add near-limit --above 60%"},
                 {"Hunt when a service is too large",
                  "leakhound trigger add big --service shop --above 8G --action hunt"},
                 {"Keep a core too", "leakhound trigger add last --above 80% --action dump"},
                 {"Catch a sudden rise", "leakhound trigger add spike --jump 500M --within 5m"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_NODES | TAKES_PROCESSES | TAKES_JSON,
    OWN_OPTIONS(add_options, add_defaults),
    .run = run_add,
};

static const int64_t list_defaults = NOT_GIVEN;

static const struct lh_option list_options[] = {
    {"limit", "N", LH_OPTION_COUNT, 0, "Firings of each (default: 3, or 20 of one); 0 is all"},
};

static struct lh_error *run_list(struct invocation *call)
{
    Lh__TriggerListQuery query = LH__TRIGGER_LIST_QUERY__INIT;
    query.name = call->words.count ? call->words.items[0] : NULL;
    int64_t limit = *(const int64_t *)call->settings;
    if (limit == NOT_GIVEN)
        limit = query.name ? LH_FIRINGS_OF_ONE : LH_FIRINGS_OF_EACH;
    LH_PB_SET(&query, limit, (uint32_t)LH_MIN(limit, UINT32_MAX));
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(TRIGGER_LIST, trigger_list, &query), &answer));
    const Lh__TriggerListReply *reply = answer->trigger_list;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    if (!reply->n_triggers)
        screen_say(&call->err,
                   "There is no trigger. Try 'leakhound trigger add near-limit --above 60%%'.");
    for (size_t i = 0; i < reply->n_triggers; i++) {
        if (i)
            screen_end_line(&call->out);
        triggers_print_status(&call->out, reply->triggers[i]);
        triggers_print_firings(&call->out, reply->triggers[i]);
    }
    return NULL;
}

static const struct command list_command = {
    .name = "trigger list",
    .words_usage = "[NAME]",
    .summary = "List the triggers and their latest firings",
    .description = "A node that is away still counts as holding a trigger that it has taken. Its "
                   "firings appear when it is back.",
    .examples = {{"All of them", "leakhound trigger list"},
                 {"One, with more of its firings", "leakhound trigger list near-limit"}},
    .max_words = 1,
    .takes = TAKES_JSON,
    OWN_OPTIONS(list_options, list_defaults),
    .run = run_list,
};

static struct lh_error *run_remove(struct invocation *call)
{
    Lh__TriggerRemoveQuery query = LH__TRIGGER_REMOVE_QUERY__INIT;
    query.name = call->words.items[0];
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(TRIGGER_REMOVE, trigger_remove, &query), &answer));
    const Lh__TriggerRemoveReply *reply = answer->trigger_remove;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    screen_say(&call->out, "Removed %s.", reply->trigger->name);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

static const struct command remove_command = {
    .name = "trigger remove",
    .words_usage = "NAME",
    .summary = "Remove a trigger",
    .description = "Its list of firings goes with it. Their snapshots, hunts and dumps stay.",
    .examples = {{"By name", "leakhound trigger remove near-limit"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_remove,
};

const struct command trigger_command = {
    .name = "trigger",
    .summary = "Take a snapshot or dump, or start a hunt, at a threshold of memory",
    .description = "Agents hold the triggers and check them every few seconds, so they fire while "
                   "the server is away too.",
    SUBCOMMANDS(&add_command, &list_command, &remove_command),
    .default_subcommand = &list_command,
};
