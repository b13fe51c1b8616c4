#include "server/api/access.h"

#include <stdio.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/log.h"
#include "proto/token.h"
#include "server/store/access.h"
#include "server/store/nodes.h"

#define MAX_TOKEN_LIFETIME_MS (366 * LH_DAY_MS)

/// An expired token is kept a while, so that whoever brings it can be told why it fails.
#define EXPIRED_TOKEN_KEPT_MS (30 * LH_DAY_MS)

static struct lh_error *check_token_query(const Lh__TokenQuery *query, enum lh_role role)
{
    if (role == LH_ROLE_NONE || role == LH_ROLE_SERVER)
        return lh_error_new(LH_USAGE, "a token's role is agent, viewer or operator");
    if (query->lifetime_ms <= 0 || query->lifetime_ms > MAX_TOKEN_LIFETIME_MS)
        return lh_error_new(LH_USAGE, "a token lasts between 1 ms and %s",
                            lh_format_duration(MAX_TOKEN_LIFETIME_MS).text);
    if (query->has_uses && query->uses < 1)
        return lh_error_new(LH_USAGE, "a token must have at least one use");
    return query->name ? lh_name_check(query->name) : NULL;
}

/// Names, tokens and hosts are all safe in a shell, but for IPv6's brackets and a list's spaces.
static char *joining_command(struct lh_arena *arena, const Lh__TokenReply *reply, bool is_agent,
                             const char *name)
{
    const char *quote = strpbrk(reply->server, "[ ") ? "'" : "";
    return lh_arena_printf(arena, "%s --server %s%s%s %s %s%s%s",
                           is_agent ? "leakhound-agent" : "leakhound login", quote, reply->server,
                           quote, is_agent ? "--join" : "--token", reply->token,
                           name ? " --name " : "", name ? name : "");
}

struct lh_error *answer_token(const struct asking *asking, const Lh__TokenQuery *query,
                              Lh__TokenReply **answer)
{
    enum lh_role role = lh_role_of_name(query->role);
    LH_TRY(check_token_query(query, role));
    struct lh_token token;
    LH_TRY(lh_token_create(&asking->api->authority, &token));
    int64_t now_unix_ms = lh_now_unix_ms();
    struct stored_token stored = {
        .digest = lh_token_digest((struct lh_bytes){token.secret, sizeof token.secret}),
        .role = role,
        .name = query->name,
        .expires_unix_ms = now_unix_ms + query->lifetime_ms,
        .is_counted = query->has_uses,
        .uses_left = query->uses,
    };

    Lh__TokenReply *reply = *answer = lh_pb_new(asking->arena, &lh__token_reply__descriptor);
    LH_TRY_ALLOC(reply);
    reply->server = (char *)asking->api->advertised;
    reply->role = (char *)lh_role_name(role);
    reply->expires_unix_ms = stored.expires_unix_ms;
    LH_TRY_ALLOC(reply->token = lh_arena_strdup(asking->arena, lh_token_format(&token).text));
    reply->command = joining_command(asking->arena, reply, role == LH_ROLE_AGENT, query->name);
    LH_TRY_ALLOC(reply->command);

    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(store_forget_tokens(&tx, now_unix_ms - EXPIRED_TOKEN_KEPT_MS));
    LH_TRY(store_add_token(&tx, &stored));
    LH_TRY(transaction_commit(&tx));
    lh_log(LH_LOG_INFO, "%s made a token for the role %s", asking->caller->name, reply->role);
    return NULL;
}

static struct lh_error *check_token(const struct stored_token *token, const Lh__Enrol *request,
                                    int64_t now_unix_ms)
{
    static const char advice[] = "get a new one with 'leakhound token'";
    if (token->role == LH_ROLE_NONE)
        return lh_error_new(LH_DENIED, "the server does not know this token; %s", advice);
    if (now_unix_ms > token->expires_unix_ms)
        return lh_error_new(LH_DENIED, "the token expired at %s; %s",
                            lh_format_rfc3339(token->expires_unix_ms).text, advice);
    if (token->is_counted && token->uses_left <= 0)
        return lh_error_new(LH_DENIED, "the token is used up; %s", advice);
    if (token->role == LH_ROLE_AGENT && !request->as_agent)
        return lh_error_new(LH_DENIED, "this token is for a node; a person needs one from "
                                       "'leakhound token --role viewer' or '--role operator'");
    if (token->role != LH_ROLE_AGENT && request->as_agent)
        return lh_error_new(LH_DENIED, "this token is for a person; a node needs one from "
                                       "'leakhound token --role agent'");
    if (token->name && strcmp(token->name, request->name) != 0)
        return lh_error_new(LH_DENIED, "this token is only for the name %s; give --name %s",
                            token->name, token->name);
    return NULL;
}

/// Whoever has a fleet's shared token must not be able to speak as a node that is in it.
static struct lh_error *claim_node_name(struct transaction *tx, const struct stored_token *token,
                                        const char *name)
{
    bool is_new;
    LH_TRY(store_add_node(tx, name, &is_new));
    if (is_new || token->name)
        return NULL;
    return lh_error_new(LH_DENIED,
                        "a node named %s has joined already; give another --name, or replace it "
                        "with a token from 'leakhound token --name %s'",
                        name, name);
}

struct lh_error *enrol(const struct api *api, struct lh_arena *arena, const Lh__Enrol *request,
                       char **certificate)
{
    LH_TRY(lh_name_check(request->name));
    int64_t now_unix_ms = lh_now_unix_ms();
    struct stored_token token = {.digest = lh_token_digest(lh_bytes_of_pb(request->secret))};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(api->store, &tx));
    LH_TRY(store_find_token(&tx, arena, &token));
    LH_TRY(check_token(&token, request, now_unix_ms));
    if (request->as_agent)
        LH_TRY(claim_node_name(&tx, &token, request->name));
    struct lh_identity identity = {.role = token.role};
    snprintf(identity.name, sizeof identity.name, "%s", request->name);
    LH_TRY(lh_authority_issue(arena, &api->authority, request->certificate_request, &identity,
                              now_unix_ms, certificate));
    LH_TRY(store_use_token(&tx, &token));
    LH_TRY(transaction_commit(&tx));
    lh_log(LH_LOG_INFO, "%s joined with the role %s", identity.name, lh_role_name(identity.role));
    return NULL;
}
