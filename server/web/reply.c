#include "server/web/reply.h"

#include <event2/buffer.h>
#include <stdlib.h>

#include "base/text.h"
#include "proto/view.h"
#include "server/web/signpost.h"

enum { MOST_NOTES = 16, MAX_NOTE_BYTES = 400 };

// There is no Strict-Transport-Security: it would bind every port of the host, and take away the
// choice to accept the fleet's certificate.
static const char *const usual_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self' " SIGNPOST_STYLE_HASH
     "; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'self'; "
     "frame-ancestors 'none'; require-trusted-types-for 'script'"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
};

static void add_header(struct evkeyvalq *headers, const char *name, const char *value)
{
    if (value)
        evhttp_add_header(headers, name, value);
}

static void add_file_name(struct evkeyvalq *headers, const char *name)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer value = {0};
    lh_buffer_append_text(&value, "attachment; filename=\"");
    lh_view_append_escaped(&value, name, "");
    lh_buffer_append_text(&value, "\"");
    add_header(headers, "Content-Disposition",
               value.failed ? "attachment" : lh_buffer_text(&value));
}

static void add_headers(struct evkeyvalq *headers, struct call *call)
{
    const struct web_response *response = &call->response;
    for (size_t i = 0; i < LH_COUNT(usual_headers); i++)
        add_header(headers, usual_headers[i][0], usual_headers[i][1]);
    add_header(headers, "Cache-Control", call->etag ? "private, no-cache" : "no-store");
    add_header(headers, "ETag", call->etag);
    add_header(headers, "Content-Type", response->content_type);
    add_header(headers, "Allow", response->allow);
    add_header(headers, "Location", call->location);
    add_header(headers, "Set-Cookie", call->set_cookie);
    if (response->file_name)
        add_file_name(headers, response->file_name);
    for (size_t i = 0; i < response->note_count && i < MOST_NOTES; i++)
        add_header(headers, "Leakhound-Note",
                   lh_text_clean_copy(&call->arena, response->notes[i], MAX_NOTE_BYTES));
    if (response->status == STATUS_UNAUTHENTICATED)
        add_header(headers, "WWW-Authenticate", "Bearer realm=\"leakhound\"");
    if (response->status == STATUS_TOO_MANY)
        add_header(headers, "Retry-After", "1");
    if (call->ends_connection)
        add_header(headers, "Connection", "close");
    if (call->is_head && response->body.len)
        add_header(headers, "Content-Length",
                   lh_arena_printf(&call->arena, "%zu", response->body.len));
}

static void release_body(LH_UNUSED const void *data, LH_UNUSED size_t len, void *arena)
{
    lh_arena_deinit(arena);
    free(arena);
}

static bool add_body(struct evbuffer *output, struct call *call)
{
    struct lh_bytes body = call->response.body;
    struct lh_arena *kept = malloc(sizeof *kept);
    if (!kept || evbuffer_add_reference(output, body.data, body.len, release_body, kept)) {
        free(kept);
        return false;
    }
    *kept = call->arena;
    call->arena = (struct lh_arena){0};
    return true;
}

/// libevent knows only the statuses of 1999.
static const char *reason_of(int status)
{
    return status == STATUS_TOO_MANY ? "Too Many Requests" : NULL;
}

void reply_send(struct evhttp_request *request, struct call *call)
{
    add_headers(evhttp_request_get_output_headers(request), call);
    int status = call->response.status;
    if (call->response.body.len && !call->is_head &&
        !add_body(evhttp_request_get_output_buffer(request), call))
        status = STATUS_UNAVAILABLE;
    evhttp_send_reply(request, status, reason_of(status), NULL);
}

static void refuse_for_evhttp(struct lh_arena *arena, int status, struct web_response *response)
{
    _Static_assert(WEB_MAX_BODY_BYTES == 512 * LH_KIB && WEB_MAX_HEAD_BYTES == 16 * LH_KIB,
                   "the messages name the limits");
    if (status == STATUS_TOO_LARGE)
        web_refuse(arena, status, "limit",
                   "a request's body may have 512 KiB; send a larger file in pieces", response);
    else if (status == STATUS_BAD_REQUEST)
        web_refuse(arena, status, "malformed",
                   "the request is not valid HTTP, or its line and headers have over 16 KiB",
                   response);
    else
        web_refuse(arena, status, "failed", "the server cannot take this request", response);
}

void reply_restate_refusal(struct evbuffer *output)
{
    enum { MOST_PAGE_BYTES = 1024 };
    char page[MOST_PAGE_BYTES + 1] = "";
    if (evbuffer_get_length(output) > MOST_PAGE_BYTES ||
        evbuffer_copyout(output, page, MOST_PAGE_BYTES) < 0 ||
        !lh_text_starts_with(page, "HTTP/") || !lh_text_ends_with(page, "</HTML>\n"))
        return;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct web_response response;
    refuse_for_evhttp(&arena, (int)strtol(page + strcspn(page, " "), NULL, 10), &response);

    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    lh_buffer_printf(&text, "%.*s\r\n", (int)strcspn(page, "\r"), page);
    for (size_t i = 0; i < LH_COUNT(usual_headers); i++)
        lh_buffer_printf(&text, "%s: %s\r\n", usual_headers[i][0], usual_headers[i][1]);
    lh_buffer_printf(&text,
                     "Cache-Control: no-store\r\nConnection: close\r\nContent-Type: %s\r\n"
                     "Content-Length: %zu\r\n\r\n",
                     response.content_type, response.body.len);
    lh_buffer_append(&text, response.body.data, response.body.len);
    size_t page_len = evbuffer_get_length(output);
    if (!text.failed && !evbuffer_add(output, text.data, text.len))
        evbuffer_drain(output, page_len);
}
