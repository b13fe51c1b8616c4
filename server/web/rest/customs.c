#include "server/web/rest/customs.h"

#include <poll.h>

#include "base/text.h"
#include "proto/dump.h"
#include "proto/token.h"
#include "proto/trigger.h"
#include "server/web/rest/forms.pb-c.h"
#include "server/web/rest/import.h"

enum { MOST_WAIT_MS = 5 * LH_MINUTE_MS, DUMP_NAP_MS = 250 };

/// When it may not, the caller gets the work as it stands, and can ask after it.
static bool may_wait(const struct asking *asking, int64_t began_boot_ms)
{
    return !*asking->is_cancelled && lh_now_boot_ms() - began_boot_ms < MOST_WAIT_MS;
}

static struct lh_error *plan_and_scan(const struct asking *asking, const struct route *route,
                                      ProtobufCMessage *form, ProtobufCMessage **reply)
{
    const Lh__WhyForm *wish = (Lh__WhyForm *)form;
    Lh__WhyPlanQuery planning = LH__WHY_PLAN_QUERY__INIT;
    planning.select = wish->select;
    planning.id = wish->id;
    planning.max_pause_ms = wish->max_pause_ms;
    planning.has_kind = wish->has_kind;
    planning.kind = wish->kind;
    Lh__WhyPlanReply *plan;
    LH_TRY(ask_member(asking, LH__QUERY__BODY_WHY_PLAN, &planning, &plan));
    Lh__WhyQuery query = LH__WHY_QUERY__INIT;
    query.target = plan->target;
    query.max_pause_ms = wish->max_pause_ms;
    query.limit = wish->limit;
    query.type = wish->type;
    return ask_member(asking, route->member, &query, reply);
}

static struct lh_error *await_dump(const struct asking *asking, Lh__Dump **dump)
{
    Lh__DumpListQuery query = LH__DUMP_LIST_QUERY__INIT;
    query.id = (*dump)->id;
    int64_t began_boot_ms = lh_now_boot_ms();
    while ((*dump)->state == LH__DUMP__STATE__TAKING && may_wait(asking, began_boot_ms)) {
        poll(NULL, 0, DUMP_NAP_MS);
        Lh__DumpListReply *list;
        LH_TRY(lh_error_wrap(ask_member(asking, LH__QUERY__BODY_DUMP_LIST, &query, &list),
                             "waiting for dump %s", query.id));
        *dump = list->dumps[0];
    }
    if ((*dump)->state == LH__DUMP__STATE__FAILED)
        return lh_error_new(LH_FAILED, "dump %s failed: %s", query.id,
                            (*dump)->failure ?: "no reason was given");
    return NULL;
}

static struct lh_error *plan_and_dump(const struct asking *asking, const struct route *route,
                                      ProtobufCMessage *form, ProtobufCMessage **reply)
{
    Lh__DumpPlan *plan;
    LH_TRY(ask_member(asking, LH__QUERY__BODY_DUMP_PLAN, form, &plan));
    Lh__DumpOrder order = LH__DUMP_ORDER__INIT;
    order.id = plan->id;
    order.pid = plan->pid;
    LH_PB_SET(&order, start_ticks, plan->start_ticks);
    LH_PB_SET(&order, max_pause_ms, ((Lh__DumpPlanQuery *)form)->max_pause_ms);
    Lh__Dump *dump;
    LH_TRY(ask_member(asking, route->member, &order, &dump));
    LH_TRY(await_dump(asking, &dump));
    *reply = &dump->base;
    return NULL;
}

/// The server holds each question for a moment, so this does not spin.
static struct lh_error *await_report(const struct asking *asking, const struct route *route,
                                     ProtobufCMessage *form, ProtobufCMessage **reply)
{
    Lh__ScheduleReport *report;
    LH_TRY(ask_member(asking, route->member, form, &report));
    Lh__ScheduleReportQuery query = LH__SCHEDULE_REPORT_QUERY__INIT;
    query.report = report->id;
    int64_t began_boot_ms = lh_now_boot_ms();
    while (report->state == LH__SCHEDULE_REPORT__STATE__PENDING && may_wait(asking, began_boot_ms))
        LH_TRY(ask_member(asking, LH__QUERY__BODY_SCHEDULE_REPORT, &query, &report));
    *reply = &report->base;
    return NULL;
}

static struct lh_error *add_trigger(const struct asking *asking, const struct route *route,
                                    ProtobufCMessage *form, ProtobufCMessage **reply)
{
    Lh__Trigger *trigger = ((Lh__TriggerAddQuery *)form)->trigger;
    if (trigger->has_within_ms)
        trigger->condition = LH__TRIGGER__CONDITION__JUMP;
    if (trigger->action == LH__TRIGGER__ACTION__DUMP && !trigger->has_max_pause_ms)
        LH_PB_SET(trigger, max_pause_ms, LH_DUMP_USUAL_PAUSE_MS);
    return ask_member(asking, route->member, form, reply);
}

static struct lh_error *list_triggers(const struct asking *asking, const struct route *route,
                                      ProtobufCMessage *form, ProtobufCMessage **reply)
{
    Lh__TriggerListQuery *query = (Lh__TriggerListQuery *)form;
    if (!query->has_limit)
        LH_PB_SET(query, limit, query->name ? LH_FIRINGS_OF_ONE : LH_FIRINGS_OF_EACH);
    return ask_member(asking, route->member, form, reply);
}

static struct lh_error *create_token(const struct asking *asking, const struct route *route,
                                     ProtobufCMessage *form, ProtobufCMessage **reply)
{
    const Lh__TokenForm *wish = (Lh__TokenForm *)form;
    Lh__TokenQuery query = LH__TOKEN_QUERY__INIT;
    query.role = wish->role ? wish->role : (char *)lh_token_usual_role(wish->api);
    query.lifetime_ms =
        wish->has_lifetime_ms ? wish->lifetime_ms : lh_token_usual_lifetime_ms(wish->api);
    query.name = wish->name;
    LH_PB_SET(&query, api, wish->api);
    if (wish->has_uses)
        LH_PB_SET(&query, uses, wish->uses);
    return ask_member(asking, route->member, &query, reply);
}

/// Given the token itself, it keeps that out of the audit log.
static struct lh_error *revoke_token(const struct asking *asking, const struct route *route,
                                     ProtobufCMessage *form, ProtobufCMessage **reply)
{
    Lh__TokenRevokeQuery *query = (Lh__TokenRevokeQuery *)form;
    struct lh_token_id id;
    if (lh_token_id_of_text(query->id, &id))
        LH_TRY_ALLOC(query->id = lh_arena_strdup(asking->arena, id.text));
    return ask_member(asking, route->member, form, reply);
}

#define SAMPLING "as", "sample_bytes", "for_ms", "no_follow_exec"
#define TIMES "since", "until"
#define PROCESSES "service", "version", "pid"

static const struct custom customs[] = {
    {"nodes", .hidden = {TIMES, PROCESSES}},
    {"snapshot", .defaults = {"kind=heap"}},
    {"top", .defaults = {"by=stack"}},
    {"diff", .defaults = {"by=stack"}},
    {"export", .defaults = {"format=lines"}},
    {"triage", .defaults = {"limit=0"}},
    {"counters", .hidden = {"now"}},
    {"counters now", .defaults = {"now=true"}, .hidden = {"now"}},
    {"attach", .defaults = {"action=attach"},
     .hidden = {"action", "unit", "no_follow_exec", TIMES}},
    {"detach", .defaults = {"action=detach"}, .hidden = {"action", "unit", SAMPLING, TIMES}},
    {"enable", .defaults = {"action=enable"}, .hidden = {"action", TIMES, PROCESSES}},
    {"disable", .defaults = {"action=disable"}, .hidden = {"action", SAMPLING, TIMES, PROCESSES}},
    {"why plan", .defaults = {"max_pause_ms=2s"}, .hidden = {TIMES}},
    {"why", .defaults = {"max_pause_ms=2s"}, .hidden = {TIMES}, .form = &lh__why_form__descriptor,
     .perform = plan_and_scan},
    {"hunt start", .hidden = {TIMES}},
    {"hunt watch", .defaults = {"after=0"}},
    {"schedule add", .hidden = {TIMES}},
    {"schedule run", .perform = await_report},
    {"schedule report", .perform = await_report},
    {"trigger add", .defaults = {"condition=above", "action=snapshot", "cooldown_ms=1h"},
     .hidden = {"id", "condition", "created", "created_by", TIMES}, .perform = add_trigger},
    {"trigger list", .perform = list_triggers},
    {"token create", .form = &lh__token_form__descriptor, .perform = create_token},
    {"token revoke", .perform = revoke_token},
    {"dump plan", .defaults = {"max_pause_ms=30s"}, .hidden = {TIMES}},
    {"dump take", .defaults = {"max_pause_ms=30s"}, .hidden = {TIMES},
     .form = &lh__dump_plan_query__descriptor, .perform = plan_and_dump},
    {"dump list", .hidden = {"version", TIMES}},
    // The ticket stays out of URLs, which proxies log.
    {"dump read", .defaults = {"offset=0", "bytes=8M"}, .is_post = true},
    // The last piece drops the copy, which no HEAD or prefetch may do.
    {"backup read", .defaults = {"offset=0"}, .is_post = true},
    {"import send", .defaults = {"offset=0"}},
    {"import", .form = &lh__import_form__descriptor, .perform = import_file},
    {"symbols piece", .defaults = {"offset=0"}},
};

const struct custom *custom_of(const char *words)
{
    static const struct custom none;
    for (size_t i = 0; i < LH_COUNT(customs); i++)
        if (lh_text_equal(customs[i].words, words))
            return &customs[i];
    return &none;
}
