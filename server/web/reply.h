// Sends a call's response through evhttp, with the headers that every response has. Loop thread.
#pragma once

#include <event2/http.h>

#include "server/web/call.h"

/// Takes the call's arena if it can, and keeps it until the body has been sent.
void reply_send(struct evhttp_request *request, struct call *call);

/// evhttp refuses a request that it cannot read with an HTML page, and has no hook for that. If
/// such a page is all that `output` holds, this puts an error in JSON in its place.
void reply_restate_refusal(struct evbuffer *output);
