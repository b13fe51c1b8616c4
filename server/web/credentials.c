#include "server/web/credentials.h"

#include "base/calendar.h"
#include "proto/audit.h"
#include "server/jobs/audit.h"
#include "server/store/access.h"
#include "server/store/members.h"
#include "server/store/passes.h"

#define TOKEN_ADVICE "'leakhound token --api' makes one"
#define LINK_ADVICE "run 'leakhound web' for a new link"

static struct lh_fingerprint digest_of(const char *secret)
{
    return lh_token_digest(lh_bytes_of_text(secret));
}

static struct lh_error *check_not_revoked(struct transaction *tx, const struct caller *caller)
{
    struct stored_member member = {.who = caller->identity};
    LH_TRY(store_find_member(tx, &member));
    if (caller->term.joined_unix_ms > member.void_until_unix_ms)
        return NULL;
    return lh_error_new(LH_DENIED, "the access of %s was revoked", caller->identity.name);
}

struct lh_error *credentials_check_token(struct store *store, const char *token,
                                         struct caller *caller)
{
    if (!lh_secret_is(LH_SECRET_API_TOKEN, token))
        return lh_error_new(LH_DENIED, "the Authorization header has no API token; " TOKEN_ADVICE);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    struct stored_token stored = {.digest = digest_of(token)};
    LH_TRY(store_begin_read(store, &tx));
    LH_TRY(store_find_token(&tx, &arena, &stored));
    if (stored.role == LH_ROLE_NONE || !stored.is_api)
        return lh_error_new(LH_DENIED, "the server does not know this token; " TOKEN_ADVICE);
    caller->identity.role = stored.role;
    snprintf(caller->identity.name, sizeof caller->identity.name, "%s", stored.name);
    caller->term =
        (struct lh_term){stored.created_unix_ms, stored.created_unix_ms, stored.expires_unix_ms};
    if (stored.is_revoked)
        return lh_error_new(LH_DENIED, "token %s was revoked", lh_token_id(&stored.digest).text);
    if (lh_now_unix_ms() > stored.expires_unix_ms)
        return lh_error_new(LH_DENIED, "token %s expired at %s", lh_token_id(&stored.digest).text,
                            lh_format_rfc3339(stored.expires_unix_ms).text);
    return check_not_revoked(&tx, caller);
}

static struct lh_error *check_pass(struct transaction *tx, enum lh_secret_kind kind,
                                   const char *secret, struct caller *caller)
{
    struct stored_pass pass = {.digest = digest_of(secret)};
    bool wants_session = kind == LH_SECRET_SESSION;
    LH_TRY(store_find_pass(tx, &pass));
    if (pass.holder.role == LH_ROLE_NONE || pass.is_session != wants_session ||
        lh_now_unix_ms() > pass.expires_unix_ms)
        return lh_error_new(LH_DENIED, "%s; " LINK_ADVICE,
                            wants_session ? "the session has ended"
                                          : "this login link has been used or has expired");
    caller->identity = pass.holder;
    caller->term = (struct lh_term){.joined_unix_ms = pass.joined_unix_ms,
                                    .expires_unix_ms = pass.expires_unix_ms};
    return check_not_revoked(tx, caller);
}

struct lh_error *credentials_check_pass(struct store *store, enum lh_secret_kind kind,
                                        const char *secret, struct caller *caller)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    return check_pass(&tx, kind, secret, caller);
}

struct lh_error *credentials_log_in(struct store *store, const char *code, struct caller *caller,
                                    struct lh_token_text *session)
{
    LH_TRY(lh_secret_create(LH_SECRET_SESSION, session));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(check_pass(&tx, LH_SECRET_LOGIN_CODE, code, caller));
    LH_TRY(store_remove_pass(&tx, &(struct stored_pass){.digest = digest_of(code)}));
    Lh__AuditEntry entry = audit_entry(caller, AUDIT_LOGIN);
    entry.outcome = LH__AUDIT_ENTRY__OUTCOME__DONE;
    struct stored_pass pass = {.digest = digest_of(session->text),
                               .holder = caller->identity,
                               .joined_unix_ms = caller->term.joined_unix_ms,
                               .expires_unix_ms = entry.time_unix_ms + SESSION_LIFETIME_MS,
                               .is_session = true};
    LH_TRY(store_add_pass(&tx, &pass, entry.time_unix_ms));
    LH_TRY(audit_add(&tx, AUDIT_CERTIFICATES, &entry));
    return transaction_commit(&tx);
}

struct lh_error *credentials_log_out(struct store *store, const char *session)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(store_remove_pass(&tx, &(struct stored_pass){.digest = digest_of(session)}));
    return transaction_commit(&tx);
}
