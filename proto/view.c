#include "proto/view.h"

#include <ctype.h>

enum { MAX_VIEW_BYTES = 2000 };

struct lh_error *lh_view_check(const char *view)
{
    // Browsers read "//host" as another server, a backslash as a slash, and skip tabs.
    bool is_local = view[0] == '/' && view[1] != '/' && strlen(view) <= MAX_VIEW_BYTES;
    for (const unsigned char *at = (const unsigned char *)view; *at; at++)
        is_local = is_local && *at > ' ' && *at <= '~' && *at != '\\';
    if (is_local)
        return NULL;
    return lh_error_new(LH_USAGE,
                        "a view is a percent-encoded path such as /findings/7f3a9c, of at most %d "
                        "characters",
                        MAX_VIEW_BYTES);
}

void lh_view_append_escaped(struct lh_buffer *url, const char *text, const char *kept)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_plain = (*at <= '~' && isalnum(*at)) || strchr("-._~", *at) || strchr(kept, *at);
        lh_buffer_printf(url, is_plain ? "%c" : "%%%02X", *at);
    }
}
