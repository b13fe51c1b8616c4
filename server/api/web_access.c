#include "server/api/web_access.h"

#include "proto/token.h"
#include "proto/view.h"
#include "server/api/members.h"
#include "server/store/passes.h"

#define LINK_LIFETIME_MS (5 * LH_MINUTE_MS)

struct lh_error *check_web_is_on(const struct api *api)
{
    if (api->web_url)
        return NULL;
    return lh_error_new(LH_UNSUPPORTED, "this server serves no HTTPS, as its web-listen is off");
}

static struct lh_error *write_urls(const struct asking *asking, const char *code, const char *view,
                                   Lh__WebLinkReply *reply)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer url = {0};
    lh_buffer_printf(&url, "%s/login?code=%s", asking->api->web_url, code);
    if (strcmp(view, "/") != 0) {
        lh_buffer_append_text(&url, "&next=");
        lh_view_append_escaped(&url, view, "/");
    }
    LH_TRY(lh_buffer_error(&url));
    reply->url = lh_arena_strdup(asking->arena, lh_buffer_text(&url));
    reply->view_url = lh_arena_printf(asking->arena, "%s%s", asking->api->web_url, view);
    return reply->url && reply->view_url ? NULL : lh_error_no_memory();
}

struct lh_error *answer_web_link(const struct asking *asking, const Lh__WebLinkQuery *query,
                                 Lh__WebLinkReply **answer)
{
    const char *view = query->view ? query->view : "/";
    LH_TRY(check_web_is_on(asking->api));
    LH_TRY(lh_view_check(view));
    struct lh_token_text code;
    LH_TRY(lh_secret_create(LH_SECRET_LOGIN_CODE, &code));
    int64_t now_unix_ms = lh_now_unix_ms();
    struct stored_pass pass = {.digest = lh_token_digest(lh_bytes_of_text(code.text)),
                               .holder = *asking->caller,
                               .joined_unix_ms = asking->joined_unix_ms,
                               .expires_unix_ms = now_unix_ms + LINK_LIFETIME_MS};
    Lh__WebLinkReply *reply = *answer = lh_pb_new(asking->arena, &lh__web_link_reply__descriptor);
    LH_TRY_ALLOC(reply);
    reply->expires_unix_ms = pass.expires_unix_ms;
    reply->fleet_certificate = !asking->api->has_own_web_certificate;
    LH_TRY(write_urls(asking, code.text, view, reply));

    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(members_check_standing(&tx, asking->caller, asking->joined_unix_ms));
    LH_TRY(store_add_pass(&tx, &pass, now_unix_ms));
    return transaction_commit(&tx);
}

/// On one line, as JSON's strings are cleaned of newlines.
struct lh_error *answer_web_ca(const struct asking *asking, Lh__WebCaReply **answer)
{
    LH_TRY_ALLOC(*answer = lh_pb_new(asking->arena, &lh__web_ca_reply__descriptor));
    const char *pem = asking->api->authority.certificate;
    char *digits = (*answer)->certificate = LH_NEW(asking->arena, char, strlen(pem) + 1);
    LH_TRY_ALLOC(digits);
    for (pem += strcspn(pem, "\n"); *pem && *pem != '-'; pem++)
        if (*pem != '\n')
            *digits++ = *pem;
    return NULL;
}
