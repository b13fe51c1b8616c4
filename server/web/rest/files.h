// Replies that are bytes, and so are sent as they are and not as JSON.
#pragma once

#include "server/web/exchange.h"

#define WEB_BYTES "application/octet-stream"

/// `reply` has a field of bytes. An export gets its format's type and a name; an empty one is
/// LH_NOT_FOUND, with the notes that say why.
LH_MUST_USE struct lh_error *file_respond(struct lh_arena *arena, const ProtobufCMessage *form,
                                          const ProtobufCMessage *reply,
                                          struct web_response *response);
