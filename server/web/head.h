// What the line and headers of a request say. Pure, and all of its input is distrusted.
#pragma once

#include "server/web/exchange.h"

/// Each is NULL if the request lacks it.
struct head {
    const char *authorization, *cookie, *content_type, *accept, *if_none_match;
    const char *host, *origin, *fetch_site, *fetch_dest;
};

/// Fills in the path and parameters from a target such as "/a%20b?c=d". The error is LH_MALFORMED,
/// and repeats nothing of the target, which may hold a secret.
LH_MUST_USE struct lh_error *head_parse_target(struct lh_arena *arena, const char *target,
                                               struct web_request *request);

/// The first value of this name; NULL if there is none.
const char *head_parameter(const struct web_request *request, const char *name);

/// A bearer token, or the password of basic authentication, which is all that some tools can send.
/// "" if it is neither; NULL if there is no memory.
const char *head_token(struct lh_arena *arena, const char *authorization);

/// The value of a cookie; "" if there is none, and NULL if there is no memory.
const char *head_cookie(struct lh_arena *arena, const char *cookies, const char *name);

/// Whether a browser sent it for a page of another origin, be that only another port.
/// `own_origin` is the advertised one; that of the Host header is ours too.
bool head_is_foreign(const struct head *head, const char *own_origin);

/// Whether it is to fill a browser's window, as when a person follows a link.
bool head_is_navigation(const struct head *head);

/// Whether the body has a type that we take. No form or other site can send one of those unasked.
bool head_has_known_body(const struct head *head);
