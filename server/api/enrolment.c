#include "server/api/enrolment.h"

#include "base/calendar.h"
#include "base/log.h"
#include "proto/audit.h"
#include "proto/token.h"
#include "server/api/members.h"
#include "server/jobs/audit.h"
#include "server/store/access.h"
#include "server/store/members.h"
#include "server/store/nodes.h"

static struct lh_error *check_token(const struct stored_token *token, const Lh__Enrol *request,
                                    int64_t now_unix_ms)
{
    static const char advice[] = "get a new one with 'leakhound token'";
    if (token->role == LH_ROLE_NONE || token->is_api)
        return lh_error_new(LH_DENIED, "the server does not know this token; %s", advice);
    if (token->is_revoked)
        return lh_error_new(LH_DENIED, "the token was revoked; %s", advice);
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
                                        const struct stored_member *member)
{
    bool is_new;
    const char *name = member->who.name;
    LH_TRY(store_add_node(tx, name, &is_new));
    if (token->name || member_is_revoked(member) || (is_new && !member->joined_unix_ms))
        return NULL;
    return lh_error_new(LH_DENIED,
                        "a node named %s has joined already; give another --name, or replace it "
                        "with a token from 'leakhound token --name %s'",
                        name, name);
}

/// Issues the certificate, and records that. `holder->term` gives the time of joining.
static struct lh_error *certify(const struct api *api, struct transaction *tx,
                                struct lh_arena *arena, const struct caller *holder,
                                const char *request, Lh__AuditEntry entry, char **certificate)
{
    struct lh_term term;
    LH_TRY(lh_authority_certify(arena, &api->authority, request, &holder->identity,
                                holder->term.joined_unix_ms, lh_now_unix_ms(), certificate));
    LH_TRY(lh_certificate_term(*certificate, &term));
    LH_TRY(store_put_member(tx, &holder->identity, term));
    entry.outcome = LH__AUDIT_ENTRY__OUTCOME__DONE;
    entry.result =
        lh_arena_printf(arena, "valid until %s", lh_format_rfc3339(term.expires_unix_ms).text);
    return audit_add(tx, AUDIT_CERTIFICATES, &entry);
}

struct lh_error *enrol(const struct api *api, struct lh_arena *arena, const struct caller *newcomer,
                       const Lh__Enrol *request, char **certificate)
{
    LH_TRY(lh_name_check(request->name));
    int64_t now_unix_ms = lh_now_unix_ms();
    struct stored_token token = {.digest = lh_token_digest(lh_bytes_of_pb(request->secret))};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(api->store, &tx));
    LH_TRY(store_find_token(&tx, arena, &token));
    LH_TRY(check_token(&token, request, now_unix_ms));
    struct stored_member member = {.who.role = token.role};
    snprintf(member.who.name, sizeof member.who.name, "%s", request->name);
    LH_TRY(store_find_member(&tx, &member));
    // Replacing a node voids its certificates too, and one token may do that again and again.
    bool was_shut_out = member_is_revoked(&member) || !request->as_agent;
    if (was_shut_out && token.created_unix_ms < member.void_until_unix_ms)
        return lh_error_new(LH_DENIED,
                            "%s was revoked after this token was made; get a new one "
                            "with 'leakhound token'",
                            request->name);
    if (request->as_agent)
        LH_TRY(claim_node_name(&tx, &token, &member));

    struct caller holder = *newcomer;
    holder.identity = member.who;
    int64_t latest_unix_ms = LH_MAX(member.joined_unix_ms, member.void_until_unix_ms);
    holder.term.joined_unix_ms = LH_MAX(now_unix_ms, latest_unix_ms + 1);
    Lh__AuditEntry entry = audit_entry(&holder, AUDIT_JOIN);
    entry.details = lh_arena_printf(arena, "token=%s", lh_token_id(&token.digest).text);
    LH_TRY(certify(api, &tx, arena, &holder, request->certificate_request, entry, certificate));
    LH_TRY(store_use_token(&tx, &token));
    // A person may log in on several machines, but a node that is replaced is replaced for good.
    bool replaces = request->as_agent && member.joined_unix_ms;
    member.void_until_unix_ms = holder.term.joined_unix_ms - 1;
    if (replaces)
        LH_TRY(store_revoke_member(&tx, &member, token.created_by));
    LH_TRY(transaction_commit(&tx));
    lh_log(LH_LOG_INFO, "%s joined with the role %s", request->name, lh_role_name(token.role));
    // Should this fail, the next look at the store makes up for it.
    if (replaces)
        lh_error_free(revocations_add(api->revocations, &member.who, member.void_until_unix_ms));
    return NULL;
}

struct lh_error *renew(const struct api *api, struct lh_arena *arena, const struct caller *holder,
                       const Lh__Renew *request, char **certificate)
{
    if (lh_now_unix_ms() >= holder->term.expires_unix_ms)
        return lh_error_new(LH_DENIED, "the certificate has expired; join again with a new token");
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(api->store, &tx));
    LH_TRY(members_check_standing(&tx, &holder->identity, holder->term.joined_unix_ms));
    LH_TRY(certify(api, &tx, arena, holder, request->certificate_request,
                   audit_entry(holder, AUDIT_RENEW), certificate));
    return transaction_commit(&tx);
}
