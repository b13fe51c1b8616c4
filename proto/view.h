// A view of the web page: the path and query string of its URL.
#pragma once

#include "base/buffer.h"

/// LH_USAGE unless a redirect to it stays on the same server.
LH_MUST_USE struct lh_error *lh_view_check(const char *view);

/// Percent-encodes all but letters, digits, `-._~` and those in `kept`.
void lh_view_append_escaped(struct lh_buffer *url, const char *text, const char *kept);
