#include <stdlib.h>

#include "proto/view.h"
#include "server/web/head.h"
#include "tests/fuzz/fuzz.h"

/// Any text comes back whole from a URL into which it was escaped.
static void check_round_trip(struct lh_arena *arena, const char *text)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer url = {0};
    lh_buffer_append_text(&url, "/?next=");
    lh_view_append_escaped(&url, text, "/");
    struct web_request request;
    if (head_parse_target(arena, lh_buffer_text(&url), &request) ||
        strcmp(head_parameter(&request, "next"), text) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *text = strndup((const char *)data, size); // on the heap, where an overrun is seen
    if (!text)
        return 0;
    struct web_request request;
    struct lh_error *err = head_parse_target(&arena, text, &request);
    if (err ? err->code != LH_MALFORMED : *request.path != '/')
        abort();
    lh_error_free(err);
    lh_error_free(lh_view_check(text));
    check_round_trip(&arena, text);
    if (strlen(head_token(&arena, text)) > size || strchr(head_cookie(&arena, text, "a"), ';'))
        abort();
    struct head head = {.content_type = text, .host = "a", .origin = text};
    if (head_has_known_body(&head) && !head_is_foreign(&head, "https://a"))
        abort();
    free(text);
    return 0;
}
