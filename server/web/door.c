#include "server/web/door.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/audit.h"
#include "proto/view.h"
#include "server/store/access.h"
#include "server/web/assets.h"
#include "server/web/credentials.h"
#include "server/web/routes.h"
#include "server/web/signpost.h"

#define ASSETS "/assets/"
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct lh_error *door_init(struct door *door, const struct api *api, int64_t query_rate)
{
    *door = (struct door){.api = api, .query_rate = query_rate};
    // A host's ports share their cookies, so each fleet needs a name of its own.
    struct lh_fingerprint authority;
    LH_TRY(lh_certificate_fingerprint(api->authority.certificate, &authority));
    snprintf(door->cookie_name, sizeof door->cookie_name, "__Host-leakhound-%016" PRIx64,
             lh_hash_text(api->authority.fleet, lh_token_id(&authority).text));
    return porter_create(api->store, query_rate, &door->porter);
}

void door_deinit(struct door *door)
{
    porter_destroy(door->porter);
}

static bool is_at(const struct call *call, const char *path)
{
    return strcmp(call->request.path, path) == 0;
}

static void respond(struct call *call, int status, const char *content_type, const char *body)
{
    call->response = (struct web_response){
        .status = status, .content_type = content_type, .body = lh_bytes_of_text(body)};
}

/// False, with the response made, if it has another.
static bool has_method(struct call *call, enum web_method method, const char *allow)
{
    if (call->request.method == method)
        return true;
    web_refuse(&call->arena, STATUS_BAD_METHOD, "method_not_allowed",
               "this path does not take that method", &call->response);
    call->response.allow = allow;
    return false;
}

static void refuse(const struct door *door, struct call *call, int status, const char *code,
                   const char *why)
{
    porter_note(door->porter, &call->caller, call->source,
                is_at(call, "/login") ? AUDIT_LOGIN : AUDIT_WEB_REQUEST, why);
    signpost_refuse(call, status, code, why);
}

/// Where a link from elsewhere may lead: it only loads the page, which then asks for itself.
static bool is_view(const struct call *call)
{
    return call->request.method == WEB_GET && !routes_has(call->request.path) &&
           !lh_text_starts_with(call->request.path, ASSETS) && !is_at(call, "/session");
}

bool door_screen(const struct door *door, struct call *call)
{
    if (head_is_foreign(&call->head, door->api->web_url) &&
        !(head_is_navigation(&call->head) && is_view(call)))
        refuse(door, call, STATUS_FORBIDDEN, "cross_site", "the request came from another site");
    else if (call->request.method == WEB_POST && !head_has_known_body(&call->head))
        web_refuse(&call->arena, STATUS_BAD_MEDIA_TYPE, "media_type",
                   "a POST needs the header 'Content-Type: " WEB_JSON "', even with no body",
                   &call->response);
    else if (!is_at(call, "/healthz"))
        return true;
    else if (has_method(call, WEB_GET, "GET, HEAD"))
        respond(call, STATUS_OK, PLAIN_TEXT, "ok\n");
    return false;
}

static struct lh_error *read_store(struct store *store)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    return store_get_fleet(&tx, &(uint64_t){0});
}

/// The cause goes only to the log, since anyone may ask.
static struct lh_error *hide_store_error(struct lh_error *err)
{
    lh_log_error(LH_LOG_DEBUG, err, "reading the store for a web request");
    return lh_error_new(LH_UNAVAILABLE, "the server cannot use its store; try again shortly");
}

static struct lh_error *tell_readiness(const struct door *door, struct call *call)
{
    struct lh_error *err = read_store(door->api->store);
    if (err)
        return hide_store_error(err);
    respond(call, STATUS_OK, PLAIN_TEXT, "ready\n");
    return NULL;
}

/// Takes the reason why credentials are not good.
static struct lh_error *turn_away(const struct door *door, struct call *call, struct lh_error *why)
{
    if (why->code != LH_DENIED)
        return hide_store_error(why);
    if (porter_allows_failure(door->porter, call->source)) {
        refuse(door, call, STATUS_UNAUTHENTICATED, "unauthenticated", why->message);
    } else {
        refuse(door, call, STATUS_TOO_MANY, "rate",
               "too many requests from this address have had bad credentials");
        call->ends_connection = true;
    }
    lh_error_free(why);
    return NULL;
}

static struct lh_error *set_cookie(const struct door *door, struct call *call, const char *value,
                                   int64_t life_ms)
{
    // Lax and not Strict, so that a link in a ticket opens its view.
    call->set_cookie = lh_arena_printf(
        &call->arena, "%s=%s; Path=/; Max-Age=%" PRId64 "; Secure; HttpOnly; SameSite=Lax",
        door->cookie_name, value, life_ms / LH_SECOND_MS);
    return call->set_cookie ? NULL : lh_error_no_memory();
}

/// The code is first checked by a reader, so that no stranger takes up the store's one writer.
static struct lh_error *exchange_code(const struct door *door, struct call *call, const char *code)
{
    struct store *store = door->api->store;
    LH_TRY(credentials_check_pass(store, LH_SECRET_LOGIN_CODE, code, &call->caller));
    if (!porter_allows_login(door->porter, &call->caller.identity))
        return lh_error_new(LH_DENIED, "a name may log in %d times a minute; try again shortly",
                            PORTER_LOGINS_PER_MINUTE);
    struct lh_token_text session;
    LH_TRY(credentials_log_in(store, code, &call->caller, &session));
    return set_cookie(door, call, session.text, SESSION_LIFETIME_MS);
}

static bool is_in_session(const struct door *door, const char *session)
{
    return lh_succeeded(
        credentials_check_pass(door->api->store, LH_SECRET_SESSION, session, &(struct caller){0}));
}

static struct lh_error *log_in(const struct door *door, struct call *call, const char *session)
{
    if (!has_method(call, WEB_GET, "GET"))
        return NULL;
    const char *code = head_parameter(&call->request, "code");
    const char *next = head_parameter(&call->request, "next") ?: "/";
    LH_TRY(lh_error_wrap(lh_view_check(next), "next"));
    // A program that checks links must not use one up.
    if (call->is_head) {
        call->response.status = STATUS_NO_CONTENT;
        return NULL;
    }
    struct lh_error *err = exchange_code(door, call, code ? code : "");
    // Whoever opens their link a second time is logged in already.
    if (err && (err->code != LH_DENIED || !is_in_session(door, session)))
        return turn_away(door, call, err);
    lh_error_free(err);
    call->response.status = STATUS_SEE_OTHER;
    call->location = next;
    return NULL;
}

static struct lh_error *log_out(const struct door *door, struct call *call, const char *session)
{
    if (!has_method(call, WEB_POST, "POST"))
        return NULL;
    LH_TRY(credentials_log_out(door->api->store, session));
    respond(call, STATUS_OK, WEB_JSON, "{}\n");
    return set_cookie(door, call, "", 0);
}

/// A name has no character that JSON would escape.
static struct lh_error *tell_session(struct call *call)
{
    const struct caller *caller = &call->caller;
    const char *body =
        lh_arena_printf(&call->arena, "{\"name\": \"%s\", \"role\": \"%s\", \"expires\": \"%s\"}\n",
                        caller->identity.name, lh_role_name(caller->identity.role),
                        lh_format_rfc3339(caller->term.expires_unix_ms).text);
    LH_TRY_ALLOC(body);
    respond(call, STATUS_OK, WEB_JSON, body);
    return NULL;
}

static struct lh_error *send_asset(struct call *call)
{
    const char *path = call->request.path;
    bool is_view = !lh_text_starts_with(path, ASSETS);
    const struct page_asset *asset = page_asset(is_view ? "index.html" : path + strlen(ASSETS));
    if (!asset)
        return lh_error_new(LH_NOT_FOUND, "the page has no such file");
    // A view's address names services and nodes, which are not to stay in a browser's cache.
    call->etag = is_view ? NULL : asset->etag;
    if (call->etag && call->head.if_none_match && strstr(call->head.if_none_match, call->etag)) {
        call->response.status = STATUS_NOT_MODIFIED;
        return NULL;
    }
    call->response.content_type = page_asset_type(asset);
    call->response.body = asset->bytes;
    return NULL;
}

static struct lh_error *admit_query(const struct door *door, struct call *call)
{
    if (porter_allows_query(door->porter, &call->caller.identity)) {
        routes_choose(call);
        call->is_admitted = true;
        return NULL;
    }
    const char *why = lh_arena_printf(&call->arena,
                                      "%s is over the limit of %" PRId64
                                      " queries a second (the server's max-query-rate); nothing "
                                      "was done, so ask again in a moment",
                                      call->caller.identity.name, door->query_rate);
    LH_TRY_ALLOC(why);
    refuse(door, call, STATUS_TOO_MANY, "rate", why);
    return NULL;
}

static struct lh_error *identify(const struct door *door, struct call *call, const char *session)
{
    if (!call->head.authorization)
        return credentials_check_pass(door->api->store, LH_SECRET_SESSION, session, &call->caller);
    const char *token = head_token(&call->arena, call->head.authorization);
    LH_TRY_ALLOC(token);
    return credentials_check_token(door->api->store, token, &call->caller);
}

static struct lh_error *receive(const struct door *door, struct call *call)
{
    if (call->is_cancelled)
        return lh_error_new(LH_UNAVAILABLE, "the request was cancelled");
    if (is_at(call, "/readyz"))
        return has_method(call, WEB_GET, "GET, HEAD") ? tell_readiness(door, call) : NULL;
    const char *session = head_cookie(&call->arena, call->head.cookie, door->cookie_name);
    LH_TRY_ALLOC(session);
    if (is_at(call, "/login"))
        return log_in(door, call, session);
    if (!call->head.authorization && !*session) {
        signpost_refuse(call, STATUS_UNAUTHENTICATED, "unauthenticated",
                        "you are not logged in; a person runs 'leakhound web', and a program "
                        "sends a bearer token from 'leakhound token --api'");
        return NULL;
    }
    struct lh_error *err = identify(door, call, session);
    if (err)
        return turn_away(door, call, err);
    if (routes_has(call->request.path))
        return admit_query(door, call);
    if (is_at(call, "/logout"))
        return log_out(door, call, session);
    if (!has_method(call, WEB_GET, "GET, HEAD"))
        return NULL;
    return is_at(call, "/session") ? tell_session(call) : send_asset(call);
}

void door_receive(const struct door *door, struct call *call)
{
    struct lh_error *err = receive(door, call);
    if (err)
        web_fail(&call->arena, lh_token_blot_error(err), &call->response);
}

bool door_has_shut_out(const struct door *door, const struct call *call)
{
    return call->is_admitted &&
           call->caller.term.joined_unix_ms <=
               revocations_void_until(door->api->revocations, &call->caller.identity);
}

static struct lh_error *run_handler(const struct door *door, struct call *call)
{
    // It may have waited long for a thread.
    if (call->is_cancelled)
        return lh_error_new(LH_UNAVAILABLE, "the request was cancelled");
    struct asking asking = {
        door->api,           &call->caller.identity, &call->arena,
        &call->is_cancelled, call->caller.address,   call->caller.term.joined_unix_ms};
    return call->handler(&asking, &call->request, &call->response);
}

void door_answer(const struct door *door, struct call *call)
{
    struct lh_error *err = run_handler(door, call);
    if (!err)
        return;
    if (err->code == LH_NO_MEMORY) {
        // The arena may be at its limit, and the refusal needs a little more.
        call->arena.limit_bytes += LH_MIB;
        err = lh_error_wrap(err, "the answer is too large; select fewer processes or less time");
    }
    web_fail(&call->arena, lh_token_blot_error(err), &call->response);
}
