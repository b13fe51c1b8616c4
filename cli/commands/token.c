#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/source.h"
#include "proto/identity.h"

enum { ANY_USES = -1 };

struct settings {
    char *role, *name;
    int64_t lifetime_ms, uses;
};

static const struct settings defaults = {
    .role = "agent", .lifetime_ms = LH_HOUR_MS, .uses = ANY_USES};

static const struct lh_option options[] = {
    {"role", "ROLE", LH_OPTION_TEXT, offsetof(struct settings, role),
     "agent (default), viewer or operator"},
    {"for", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, lifetime_ms),
     "How long it may be used (default: 1h)"},
    {"uses", "N", LH_OPTION_COUNT, offsetof(struct settings, uses),
     "How often it may be used (default: any number of times)"},
    {"name", "NAME", LH_OPTION_TEXT, offsetof(struct settings, name),
     "The only name it may join as; needed to replace a node"},
};

static struct lh_error *make_query(const struct settings *settings, Lh__TokenQuery *query)
{
    enum lh_role role = lh_role_of_name(settings->role);
    if (role == LH_ROLE_NONE || role == LH_ROLE_SERVER)
        return lh_error_new(LH_USAGE, "--role: '%s' is not one of agent, viewer, operator",
                            settings->role);
    if (!settings->lifetime_ms || !settings->uses)
        return lh_error_new(LH_USAGE, "--%s must be more than 0", settings->uses ? "for" : "uses");
    if (settings->name)
        LH_TRY(lh_error_wrap(lh_name_check(settings->name), "--name"));
    query->role = settings->role;
    query->name = settings->name;
    query->lifetime_ms = settings->lifetime_ms;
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

static struct lh_error *run_token(struct invocation *call)
{
    Lh__TokenQuery query = LH__TOKEN_QUERY__INIT;
    LH_TRY(make_query(call->settings, &query));
    Lh__Answer *answer;
    LH_TRY(source_ask(&call->arena, QUERY(TOKEN, token, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->token->base);
    explain(&query, answer->token, &call->err);
    screen_add(&call->out, STYLE_PLAIN, "%s", answer->token->command);
    screen_end_line(&call->out);
    return NULL;
}

const struct command token_command = {
    .name = "token",
    .summary = "Print the command that joins a node or a person",
    .description = "The token in it expires, and pins this server's certificate authority. The "
                   "newcomer makes its own key, which never leaves it.",
    .examples = {{"Join nodes for the next day", "leakhound token --for 1d"},
                 {"Let one colleague look", "leakhound token --role viewer --name ada --uses 1"}},
    .takes = TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_token,
};
