#include "base/calendar.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/table.h"
#include "proto/identity.h"
#include "proto/question.h"

struct settings {
    char *role;
    bool is_unlisted;
};

static const struct settings defaults = {0};

#define ROLE_OPTION                                                                                \
    {                                                                                              \
        "role", "ROLE", LH_OPTION_TEXT, offsetof(struct settings, role),                           \
            "Only in this role: agent, viewer or operator"                                         \
    }

static const struct lh_option options[] = {ROLE_OPTION};

static const struct lh_option revoke_options[] = {
    ROLE_OPTION,
    {"unlisted", NULL, LH_OPTION_FLAG, offsetof(struct settings, is_unlisted),
     "Even a name that a restored store does not know"},
};

static void add_member(struct table *table, const Lh__Member *member)
{
    table_add(table, member->name);
    table_add(table, member->role);
    table_add(table, lh_format_local_time(member->joined_unix_ms).text);
    table_add(table, lh_format_local_time(member->expires_unix_ms).text);
    if (member->revoked_by)
        table_printf(table, "revoked by %s", member->revoked_by);
    else
        table_add(table, lh_pb_enum_name(&lh__member__state__descriptor, member->state).text);
}

static struct lh_error *run_list(struct invocation *call)
{
    const struct settings *settings = call->settings;
    LH_TRY(shared_options_check_role(settings->role));
    Lh__AccessListQuery query = LH__ACCESS_LIST_QUERY__INIT;
    query.role = settings->role;
    query.name = call->words.count ? call->words.items[0] : NULL;
    query.limit = call->shared.limit;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(ACCESS_LIST, access_list, &query), &answer));
    const Lh__AccessListReply *reply = answer->access_list;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    static const struct column columns[] = {{"NAME", COLUMN_TEXT},
                                            {"ROLE", COLUMN_TEXT},
                                            {"JOINED", COLUMN_EXTRA},
                                            {"EXPIRES", COLUMN_TEXT},
                                            {"STATE", COLUMN_TEXT}};
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < reply->n_members; i++)
        add_member(&table, reply->members[i]);
    LH_TRY(table_print(&table, &call->out));
    if (!reply->n_members)
        screen_say(&call->err, "Nobody matches.");
    if (reply->truncated)
        screen_truncated(&call->out, reply->n_members, reply->members_total, "names");
    return NULL;
}

static struct lh_error *run_revoke(struct invocation *call)
{
    const struct settings *settings = call->settings;
    LH_TRY(shared_options_check_role(settings->role));
    Lh__AccessRevokeQuery query = LH__ACCESS_REVOKE_QUERY__INIT;
    query.name = call->words.items[0];
    query.role = settings->role;
    if (settings->is_unlisted)
        LH_PB_SET(&query, unlisted, true);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(ACCESS_REVOKE, access_revoke, &query), &answer));
    const Lh__AccessRevokeReply *reply = answer->access_revoke;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    for (size_t i = 0; i < reply->n_members; i++)
        screen_say(&call->out, "Revoked every certificate of the %s %s.", reply->members[i]->role,
                   reply->members[i]->name);
    if (reply->tokens_revoked)
        screen_say(&call->out, "Also revoked %s token%s that %s had made.",
                   lh_format_count(reply->tokens_revoked).text,
                   lh_plural((uint64_t)reply->tokens_revoked), query.name);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

static const struct command list_command = {
    .name = "access list",
    .words_usage = "[NAME]",
    .summary = "List the people and nodes that were given certificates",
    .description = "EXPIRES is the end of the newest certificate, which moves on as it is renewed.",
    .examples = {{"See who may command the fleet", "leakhound access list --role operator"}},
    .max_words = 1,
    .takes = TAKES_LIMIT | TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_list,
};

static const struct command revoke_command = {
    .name = "access revoke",
    .words_usage = "NAME",
    .summary = "Shut a person or a node out",
    .description = "Its connections end, on every server, and its certificates stop working. What "
                   "it reported is kept. Only a token made afterwards lets the name join again.",
    .examples = {{"After a laptop was lost", "leakhound access revoke ada"},
                 {"A node", "leakhound access revoke web-3 --role agent"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    OWN_OPTIONS(revoke_options, defaults),
    .run = run_revoke,
};

const struct command access_command = {
    .name = "access",
    .summary = "List who has access, and revoke it",
    .description = "Each person and node has certificates for one name in one role.",
    SUBCOMMANDS(&list_command, &revoke_command),
    .default_subcommand = &list_command,
};
