#include "base/buffer.h"
#include "base/calendar.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/table.h"
#include "proto/question.h"

struct settings {
    char *who, *action;
    bool refused;
};

static const struct settings defaults = {0};

static const struct lh_option options[] = {
    {"who", "NAME", LH_OPTION_TEXT, offsetof(struct settings, who),
     "Only this person, node or job"},
    {"action", "ACTION", LH_OPTION_TEXT, offsetof(struct settings, action),
     "Only this action, or those that begin with this word"},
    {"refused", NULL, LH_OPTION_FLAG, offsetof(struct settings, refused), "Only what was refused"},
};

static struct lh_error *add_entry(struct table *table, const Lh__AuditEntry *entry)
{
    table_add(table, lh_format_local_time(entry->time_unix_ms).text);
    table_add(table, entry->who ? entry->who : "-");
    table_add(table, entry->address ? entry->address : entry->role);
    table_add(table, lh_pb_enum_name(&lh__audit_entry__outcome__descriptor, entry->outcome).text);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer what = {0};
    lh_buffer_append_text(&what, entry->action);
    if (entry->details)
        lh_buffer_printf(&what, " %s", entry->details);
    if (entry->result)
        lh_buffer_printf(&what, ": %s", entry->result);
    table_add(table, lh_buffer_text(&what));
    return lh_buffer_error(&what);
}

static struct lh_error *run_audit(struct invocation *call)
{
    const struct settings *settings = call->settings;
    const Lh__Selection *select = &call->shared.select;
    Lh__AuditQuery query = LH__AUDIT_QUERY__INIT;
    query.who = settings->who;
    query.action = settings->action;
    query.limit = call->shared.limit;
    LH_PB_SET(&query, refused, settings->refused);
    if (select->has_since_unix_ms)
        LH_PB_SET(&query, since_unix_ms, select->since_unix_ms);
    if (select->has_until_unix_ms)
        LH_PB_SET(&query, until_unix_ms, select->until_unix_ms);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(AUDIT, audit, &query), &answer));
    const Lh__AuditReply *reply = answer->audit;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    static const struct column columns[] = {{"TIME", COLUMN_TEXT},
                                            {"WHO", COLUMN_TEXT},
                                            {"FROM", COLUMN_TEXT},
                                            {"OUTCOME", COLUMN_TEXT},
                                            {"WHAT", COLUMN_TEXT}};
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < reply->n_entries; i++)
        LH_TRY(add_entry(&table, reply->entries[i]));
    LH_TRY(table_print(&table, &call->out));
    if (!reply->n_entries)
        screen_say(&call->err, "No entry matches.");
    if (reply->truncated)
        screen_truncated(&call->out, reply->n_entries, reply->entries_total, "entries");
    return NULL;
}

const struct command audit_command = {
    .name = "audit",
    .summary = "Show who commanded what, and who was refused",
    .description = "It lists the commands of people and of the server's own jobs, joins, renewals "
                   "and refusals, the newest first. Queries that only look are not recorded.",
    .examples = {{"What happened today", "leakhound audit --since today"},
                 {"Who was turned away", "leakhound audit --refused"},
                 {"What hunts did to the nodes", "leakhound audit --action hunt"}},
    .takes = TAKES_TIMES | TAKES_LIMIT | TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_audit,
};
