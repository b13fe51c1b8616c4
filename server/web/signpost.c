#include "server/web/signpost.h"

#include <ctype.h>

#include "base/buffer.h"

static const char top[] =
    "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
    "<link rel=\"icon\" href=\"data:,\"><title>leakhound</title>\n<style>"
    ":root{color-scheme:light dark;font:16px/1.5 system-ui,sans-serif}"
    "main{max-width:34rem;margin:18vh auto 0;padding:0 1rem}h1{font-size:1.5rem}"
    "pre{padding:.75rem 1rem;border-radius:6px;background:#8882}"
    "</style>\n<main><h1>Log in to leakhound</h1>\n<p>";

static const char bottom[] =
    ".</p>\n<pre>leakhound web</pre>\n<p>That command gives you a link that logs this browser in. "
    "It works wherever you have run <code>leakhound login</code> or <code>leakhound up</code>. "
    "After that, links that others share open too.</p></main></html>\n";

/// A reason's advice, after its semicolon, is left to the rest of the page.
static void write_page(struct lh_buffer *page, const char *why)
{
    lh_buffer_append_text(page, top);
    for (const char *at = why; *at && *at != ';'; at++) {
        int character = at == why ? toupper((unsigned char)*at) : (unsigned char)*at;
        lh_buffer_printf(page, strchr("<>&", character) ? "&#%d;" : "%c", character);
    }
    lh_buffer_append_text(page, bottom);
}

void signpost_refuse(struct call *call, int status, const char *code, const char *why)
{
    web_refuse(&call->arena, status, code, why, &call->response);
    if (status != STATUS_UNAUTHENTICATED || !call->head.accept ||
        !strstr(call->head.accept, "text/html"))
        return;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer page = {0};
    write_page(&page, why);
    const char *text = page.failed ? NULL : lh_arena_strdup(&call->arena, lh_buffer_text(&page));
    if (!text)
        return;
    call->response.content_type = "text/html; charset=utf-8";
    call->response.body = lh_bytes_of_text(text);
}
