#include "proto/token.h"

#include "base/calendar.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/table.h"
#include "proto/identity.h"
#include "proto/question.h"

enum { ANY_USES = -1, USUAL_LIFETIME = -1 };

struct settings {
    char *role, *name;
    int64_t lifetime_ms, uses;
    bool is_api;
};

static const struct settings defaults = {.lifetime_ms = USUAL_LIFETIME, .uses = ANY_USES};

static const struct lh_option options[] = {
    {"role", "ROLE", LH_OPTION_TEXT, offsetof(struct settings, role),
     "agent (default), viewer or operator"},
    {"for", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, lifetime_ms),
     "How long it may be used (default: 1h; --api: 90d)"},
    {"uses", "N", LH_OPTION_COUNT, offsetof(struct settings, uses),
     "How often it may be used (default: any number of times)"},
    {"name", "NAME", LH_OPTION_TEXT, offsetof(struct settings, name),
     "The only name it may join as; needed to replace a node"},
    {"api", NULL, LH_OPTION_FLAG, offsetof(struct settings, is_api),
     "A bearer token for HTTPS, by default a viewer's"},
};

static struct lh_error *make_query(const struct settings *settings, Lh__TokenQuery *query)
{
    query->role = settings->role ? settings->role : (char *)lh_token_usual_role(settings->is_api);
    LH_TRY(shared_options_check_role(query->role));
    if (settings->is_api && !settings->name)
        return lh_error_new(LH_USAGE, "--api needs --name, by which the audit log will know it");
    if (!settings->lifetime_ms || !settings->uses)
        return lh_error_new(LH_USAGE, "--%s must be more than 0", settings->uses ? "for" : "uses");
    if (settings->name)
        LH_TRY(lh_error_wrap(lh_name_check(settings->name), "--name"));
    query->name = settings->name;
    query->lifetime_ms = settings->lifetime_ms;
    if (settings->lifetime_ms == USUAL_LIFETIME)
        query->lifetime_ms = lh_token_usual_lifetime_ms(settings->is_api);
    if (settings->is_api)
        LH_PB_SET(query, api, true);
    if (settings->uses != ANY_USES)
        LH_PB_SET(query, uses, settings->uses);
    return NULL;
}

static void explain(const Lh__TokenQuery *query, const Lh__TokenReply *reply, struct screen *screen)
{
    if (lh_role_of_name(reply->role) == LH_ROLE_AGENT)
        screen_flow(screen, 0, "Run this on a node to join it to the fleet.");
    else
        screen_flow(screen, 0, "Whoever runs this is logged in with the role %s.", reply->role);
    screen_flow(screen, 0, " Keep it secret: it works");
    if (query->uses == 1)
        screen_flow(screen, 0, " once,");
    else if (query->has_uses)
        screen_flow(screen, 0, " %s times,", lh_format_count(query->uses).text);
    screen_say(screen, " until %s.", lh_format_local_time(reply->expires_unix_ms).text);
    if (lh_text_starts_with(reply->server, "127.") || lh_text_starts_with(reply->server, "[::1]"))
        screen_say(screen,
                   "Only the server's own machine can reach %s. For a fleet, run 'leakhound-server "
                   "--advertise HOST'.",
                   reply->server);
}

static void explain_api(const Lh__TokenReply *reply, struct screen *screen)
{
    screen_say(screen,
               "Send this as 'Authorization: Bearer TOKEN' to %s. Keep it secret: it has the role "
               "%s until %s, or until 'leakhound token revoke %s'.",
               reply->server, reply->role, lh_format_local_time(reply->expires_unix_ms).text,
               reply->id);
}

static struct lh_error *run_token(struct invocation *call)
{
    Lh__TokenQuery query = LH__TOKEN_QUERY__INIT;
    LH_TRY(make_query(call->settings, &query));
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(TOKEN, token, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->token->base);
    if (query.api)
        explain_api(answer->token, &call->err);
    else
        explain(&query, answer->token, &call->err);
    screen_add(&call->out, STYLE_PLAIN, "%s",
               query.api ? answer->token->token : answer->token->command);
    screen_end_line(&call->out);
    return NULL;
}

static struct lh_error *print_tokens(struct invocation *call, Lh__TokenInfo *const *tokens,
                                     size_t count)
{
    static const struct column columns[] = {{"ID", COLUMN_TEXT},      {"ROLE", COLUMN_TEXT},
                                            {"NAME", COLUMN_TEXT},    {"STATE", COLUMN_TEXT},
                                            {"USES", COLUMN_NUMBER},  {"LEFT", COLUMN_NUMBER},
                                            {"EXPIRES", COLUMN_TEXT}, {"BY", COLUMN_TEXT}};
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < count; i++) {
        const Lh__TokenInfo *token = tokens[i];
        table_add(&table, token->id);
        table_printf(&table, "%s%s", token->role, token->api ? " (API)" : "");
        table_add(&table, token->name);
        table_add(&table, lh_pb_enum_name(&lh__token_info__state__descriptor, token->state).text);
        table_add(&table, token->api ? NULL : lh_format_count(token->uses).text);
        table_add(&table, token->has_uses_left ? lh_format_count(token->uses_left).text : "any");
        table_add(&table, lh_format_local_time(token->expires_unix_ms).text);
        table_add(&table, token->created_by);
    }
    return table_print(&table, &call->out);
}

static struct lh_error *run_list(struct invocation *call)
{
    Lh__TokenListQuery query = LH__TOKEN_LIST_QUERY__INIT;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(TOKEN_LIST, token_list, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->token_list->base);
    if (!answer->token_list->n_tokens)
        screen_say(&call->err, "There is no token. 'leakhound token' makes one.");
    return print_tokens(call, answer->token_list->tokens, answer->token_list->n_tokens);
}

static struct lh_error *run_revoke(struct invocation *call)
{
    Lh__TokenRevokeQuery query = LH__TOKEN_REVOKE_QUERY__INIT;
    query.id = call->words.items[0];
    struct lh_token_id id;
    if (lh_token_id_of_text(query.id, &id))
        query.id = id.text;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(TOKEN_REVOKE, token_revoke, &query), &answer));
    const Lh__TokenInfo *revoked = answer->token_revoke;
    if (call->shared.json)
        return screen_json(&call->out, &revoked->base);
    screen_say(&call->out, "Revoked token %s.", revoked->id);
    if (revoked->uses)
        screen_say(&call->err,
                   "It was used %s time%s, and whoever joined with it keeps their access; "
                   "'leakhound audit --action join' shows who.",
                   lh_format_count(revoked->uses).text, lh_plural((uint64_t)revoked->uses));
    return NULL;
}

static const struct command create_command = {
    .name = "token create",
    .summary = "Print the command that joins a node or a person",
    .description = "The token in it expires, and pins this server's certificate authority. The "
                   "newcomer makes its own key, which never leaves it. With --api it prints a "
                   "token for the HTTP API and /metrics instead, which cannot join.",
    .examples = {{"Join nodes for the next day", "leakhound token --for 1d"},
                 {"Let one colleague look", "leakhound token --role viewer --name ada --uses 1"},
                 {"Let Prometheus scrape", "leakhound token --api --name prometheus"}},
    .takes = TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_token,
};

static const struct command list_command = {
    .name = "token list",
    .summary = "List the tokens, and how often each was used",
    .description = "The server keeps only their hashes, so it shows ids. A token is forgotten 30 "
                   "days after it has expired.",
    .examples = {{"See which could still let someone in", "leakhound token list"}},
    .takes = TAKES_JSON,
    .run = run_list,
};

static const struct command revoke_command = {
    .name = "token revoke",
    .words_usage = "ID",
    .summary = "Make a token useless",
    .description = "Give its id, or the token itself. To shut out those who have joined with it, "
                   "use 'leakhound access revoke'.",
    .examples = {{"After it was pasted in the wrong place", "leakhound token revoke 3fa85f64b1c2"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_revoke,
};

const struct command token_command = {
    .name = "token",
    .summary = "Print the command that joins a node or a person",
    .description = "A token lets a newcomer get a certificate. It expires, can be limited in uses, "
                   "and can be revoked.",
    SUBCOMMANDS(&create_command, &list_command, &revoke_command),
    .default_subcommand = &create_command,
};
