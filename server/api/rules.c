#include "server/api/rules.h"

#define LOOKS(member, words) [LH__QUERY__BODY_##member] = {words, LH_ROLE_VIEWER, false}
#define LOOKS_AT_ACCESS(member, words) [LH__QUERY__BODY_##member] = {words, LH_ROLE_OPERATOR, false}
#define COMMANDS(member, words) [LH__QUERY__BODY_##member] = {words, LH_ROLE_OPERATOR, true}

static const struct rule rules[] = {
    LOOKS(STATUS, "status"),
    LOOKS(NODES, "nodes"),
    LOOKS(SERVICES, "services"),
    LOOKS(PS, "ps"),
    COMMANDS(SNAPSHOT, "snapshot"),
    LOOKS(TOP, "top"),
    LOOKS(DIFF, "diff"),
    LOOKS(LEAKS, "leaks"),
    LOOKS(EXPORT_FILE, "export"),
    LOOKS(FLAME, "flame"),
    COMMANDS(CONTROL, "control"),
    LOOKS(SHOW, "show"),
    COMMANDS(WHY_PLAN, "why plan"),
    COMMANDS(WHY, "why"),
    LOOKS(WHY_LAST, "why last"),
    LOOKS(FINDINGS_LIST, "findings list"),
    LOOKS(FINDINGS_HISTORY, "findings history"),
    COMMANDS(FINDINGS_ACK, "findings ack"),
    COMMANDS(FINDINGS_REOPEN, "findings reopen"),
    COMMANDS(FINDINGS_MUTE, "findings mute"),
    COMMANDS(FINDINGS_UNMUTE, "findings unmute"),
    LOOKS(FINDINGS_MUTES, "findings mutes"),
    LOOKS(TRIAGE, "triage"),
    LOOKS(COUNTERS, "counters"),
    COMMANDS(HUNT_START, "hunt start"),
    LOOKS(HUNT_LIST, "hunt list"),
    LOOKS(HUNT_WATCH, "hunt watch"),
    LOOKS(HUNT_REPORT, "hunt report"),
    COMMANDS(HUNT_STOP, "hunt stop"),
    COMMANDS(SCHEDULE_ADD, "schedule add"),
    LOOKS(SCHEDULE_LIST, "schedule list"),
    COMMANDS(SCHEDULE_RUN, "schedule run"),
    COMMANDS(SCHEDULE_REMOVE, "schedule remove"),
    LOOKS(SCHEDULE_REPORTS, "schedule reports"),
    LOOKS(SCHEDULE_REPORT, "schedule report"),
    COMMANDS(TRIGGER_ADD, "trigger add"),
    LOOKS(TRIGGER_LIST, "trigger list"),
    COMMANDS(TRIGGER_REMOVE, "trigger remove"),
    COMMANDS(NOTIFY_ADD, "notify add"),
    LOOKS(NOTIFY_LIST, "notify list"),
    COMMANDS(NOTIFY_TEST, "notify test"),
    COMMANDS(NOTIFY_REMOVE, "notify remove"),
    COMMANDS(BACKUP, "backup"),
    LOOKS_AT_ACCESS(BACKUP_PIECE, "backup read"),
    LOOKS_AT_ACCESS(IMPORT_PIECE, "import send"), // only an audited IMPORT_FILES stores it
    COMMANDS(IMPORT_FILES, "import"),
    COMMANDS(DUMP_PLAN, "dump plan"),
    COMMANDS(DUMP_TAKE, "dump take"),
    LOOKS_AT_ACCESS(DUMP_LIST, "dump list"),
    COMMANDS(DUMP_OPEN, "dump fetch"),
    LOOKS_AT_ACCESS(DUMP_READ, "dump read"), // it needs the ticket of an audited DUMP_OPEN
    COMMANDS(DUMP_REMOVE, "dump remove"),
    COMMANDS(SYMBOLS_OFFER, "symbols offer"),
    LOOKS_AT_ACCESS(SYMBOLS_PIECE, "symbols piece"), // of no effect without an audited SYMBOLS_ADD
    COMMANDS(SYMBOLS_ADD, "symbols add"),
    LOOKS_AT_ACCESS(SYMBOLS_WAIT, "symbols wait"),
    LOOKS(SYMBOLS_LIST, "symbols list"),
    LOOKS(SYMBOLS_MISSING, "symbols missing"),
    COMMANDS(TOKEN, "token create"),
    LOOKS_AT_ACCESS(TOKEN_LIST, "token list"),
    COMMANDS(TOKEN_REVOKE, "token revoke"),
    LOOKS_AT_ACCESS(ACCESS_LIST, "access list"),
    COMMANDS(ACCESS_REVOKE, "access revoke"),
    LOOKS_AT_ACCESS(AUDIT, "audit"),
    LOOKS(WEB_LINK, "web link"), // its use is audited, as a login
    LOOKS(WEB_CA, "web ca"),
};

// Where a field makes one query into several commands.
static const struct rule counters_now = {"counters now", LH_ROLE_OPERATOR, true};
static const struct rule controls[] = {
    [LH__CONTROL_QUERY__ACTION__ATTACH] = {"attach", LH_ROLE_OPERATOR, true},
    [LH__CONTROL_QUERY__ACTION__DETACH] = {"detach", LH_ROLE_OPERATOR, true},
    [LH__CONTROL_QUERY__ACTION__ENABLE] = {"enable", LH_ROLE_OPERATOR, true},
    [LH__CONTROL_QUERY__ACTION__DISABLE] = {"disable", LH_ROLE_OPERATOR, true},
};

const struct rule *rule_of(const Lh__Query *query)
{
    size_t member = query->body_case;
    if (member == LH__QUERY__BODY_COUNTERS && query->counters->now)
        return &counters_now;
    if (member == LH__QUERY__BODY_CONTROL && (size_t)query->control->action < LH_COUNT(controls))
        return &controls[query->control->action];
    return member < LH_COUNT(rules) && rules[member].action ? &rules[member] : NULL;
}

size_t rules_of_member(Lh__Query__BodyCase member, const struct rule *found[MOST_RULES_OF_MEMBER])
{
    _Static_assert(LH_COUNT(controls) <= MOST_RULES_OF_MEMBER, "`found` holds them all");
    size_t count = 0;
    if (member == LH__QUERY__BODY_CONTROL)
        for (; count < LH_COUNT(controls); count++)
            found[count] = &controls[count];
    else if ((size_t)member < LH_COUNT(rules) && rules[member].action)
        found[count++] = &rules[member];
    if (member == LH__QUERY__BODY_COUNTERS)
        found[count++] = &counters_now;
    return count;
}

struct lh_error *rule_check(const struct rule *rule, const struct lh_identity *caller)
{
    if (!rule)
        return lh_error_new(LH_UNSUPPORTED,
                            "the server (" LH_VERSION ") does not know this query; upgrade it");
    if (caller->role == LH_ROLE_OPERATOR || caller->role == rule->role)
        return NULL;
    return lh_error_new(LH_DENIED,
                        "%s has the role %s, and this needs %s; an operator grants it with "
                        "'leakhound token --role %s'",
                        caller->name, lh_role_name(caller->role), lh_role_name(rule->role),
                        lh_role_name(rule->role));
}
