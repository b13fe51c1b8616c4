// Reads a request's parameters or its JSON into the message that its route takes. Pure.
#pragma once

#include "server/web/rest/routes.h"

/// The form is in `arena`, and borrows the request's body if that is bytes. Errors are LH_USAGE,
/// and name the key. Times such as "2h" are counted back from `now_unix_ms`.
LH_MUST_USE struct lh_error *form_read(struct lh_arena *arena, const struct route *route,
                                       const struct web_request *request, int64_t now_unix_ms,
                                       ProtobufCMessage **form);

/// Takes an error that names options of the CLI, and gives one that names the route's keys.
LH_MUST_USE struct lh_error *form_reword(struct lh_arena *arena, const struct route *route,
                                         struct lh_error *err);
