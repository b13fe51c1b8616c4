#include "server/api/access.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "proto/token.h"
#include "server/api/members.h"
#include "server/api/web_access.h"
#include "server/store/access.h"
#include "server/store/members.h"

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
    if (query->api && (role == LH_ROLE_AGENT || !query->name || query->has_uses))
        return lh_error_new(LH_USAGE, "an API token has the role viewer or operator, a name for "
                                      "the audit log, and any number of uses");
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

static struct lh_error *make_join_token(const struct asking *asking, struct stored_token *stored,
                                        Lh__TokenReply *reply)
{
    struct lh_token token;
    LH_TRY(lh_token_create(&asking->api->authority, &token));
    stored->digest = lh_token_digest((struct lh_bytes){token.secret, sizeof token.secret});
    reply->server = (char *)asking->api->advertised;
    LH_TRY_ALLOC(reply->token = lh_arena_strdup(asking->arena, lh_token_format(&token).text));
    reply->command =
        joining_command(asking->arena, reply, stored->role == LH_ROLE_AGENT, stored->name);
    return reply->command ? NULL : lh_error_no_memory();
}

static struct lh_error *make_api_token(const struct asking *asking, struct stored_token *stored,
                                       Lh__TokenReply *reply)
{
    struct lh_token_text secret;
    LH_TRY(check_web_is_on(asking->api));
    LH_TRY(lh_secret_create(LH_SECRET_API_TOKEN, &secret));
    stored->digest = lh_token_digest(lh_bytes_of_text(secret.text));
    reply->server = (char *)asking->api->web_url;
    LH_TRY_ALLOC(reply->token = lh_arena_strdup(asking->arena, secret.text));
    reply->command = lh_arena_printf(
        asking->arena, "curl %s-H 'Authorization: Bearer %s' '%s/api/v1/status'",
        asking->api->has_own_web_certificate ? "" : "--cacert ca.pem ", secret.text, reply->server);
    return reply->command ? NULL : lh_error_no_memory();
}

/// The token's making stands for a joining, so it must be later than any revocation of the name.
static struct lh_error *admit_bearer(struct transaction *tx, struct stored_token *token)
{
    struct stored_member member = {.who.role = token->role};
    snprintf(member.who.name, sizeof member.who.name, "%s", token->name);
    LH_TRY(store_find_member(tx, &member));
    token->created_unix_ms = LH_MAX(token->created_unix_ms, member.void_until_unix_ms + 1);
    return store_put_bearer(
        tx, &member.who,
        (struct lh_term){token->created_unix_ms, token->created_unix_ms, token->expires_unix_ms});
}

struct lh_error *answer_token(const struct asking *asking, const Lh__TokenQuery *query,
                              Lh__TokenReply **answer)
{
    enum lh_role role = lh_role_of_name(query->role);
    LH_TRY(check_token_query(query, role));
    int64_t now_unix_ms = lh_now_unix_ms();
    struct stored_token stored = {
        .role = role,
        .name = query->name,
        .created_by = asking->caller->name,
        .created_unix_ms = now_unix_ms,
        .expires_unix_ms = now_unix_ms + query->lifetime_ms,
        .is_counted = query->has_uses,
        .is_api = query->api,
        .uses_left = query->uses,
    };

    Lh__TokenReply *reply = *answer = lh_pb_new(asking->arena, &lh__token_reply__descriptor);
    LH_TRY_ALLOC(reply);
    LH_TRY(query->api ? make_api_token(asking, &stored, reply)
                      : make_join_token(asking, &stored, reply));
    reply->role = (char *)lh_role_name(role);
    reply->expires_unix_ms = stored.expires_unix_ms;
    LH_TRY_ALLOC(reply->id = lh_arena_strdup(asking->arena, lh_token_id(&stored.digest).text));

    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(members_check_standing(&tx, asking->caller, asking->joined_unix_ms));
    if (query->api)
        LH_TRY(admit_bearer(&tx, &stored));
    LH_TRY(store_forget_tokens(&tx, now_unix_ms - EXPIRED_TOKEN_KEPT_MS));
    LH_TRY(store_add_token(&tx, reply->id, &stored));
    LH_TRY(transaction_commit(&tx));
    lh_log(LH_LOG_INFO, "%s made a token for the role %s", asking->caller->name, reply->role);
    return NULL;
}

struct lh_error *answer_token_list(const struct asking *asking, Lh__TokenListReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__token_list_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    return store_list_tokens(&tx, asking->arena, NULL, lh_now_unix_ms(), *reply);
}

struct lh_error *answer_token_revoke(const struct asking *asking, const Lh__TokenRevokeQuery *query,
                                     Lh__TokenInfo **reply)
{
    Lh__TokenListReply found = LH__TOKEN_LIST_REPLY__INIT;
    lh_text_clean(query->id);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(store_revoke_token(&tx, query->id));
    LH_TRY(store_list_tokens(&tx, asking->arena, query->id, lh_now_unix_ms(), &found));
    if (!found.n_tokens)
        return lh_error_new(LH_NOT_FOUND,
                            "no token has that id; 'leakhound token list' shows them");
    *reply = found.tokens[0];
    return transaction_commit(&tx);
}
