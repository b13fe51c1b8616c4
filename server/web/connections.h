// What evhttp lacks: TLS on every connection, a cap on their number, deadlines for a whole request
// and a whole response, and word of a client that leaves while it waits. Loop thread only.
#pragma once

#include <event2/http.h>
#include <openssl/ssl.h>

#include "server/web/door.h"

/// It borrows all of this.
struct connections_plan {
    struct event_base *base;
    struct evhttp *http;
    struct evconnlistener *listener; // bound to `http`
    SSL_CTX *tls;
    const struct door *door;
    size_t most;
    int64_t timeout_ms;
};

struct connections;

/// After a failure they still need to be stopped and destroyed.
LH_MUST_USE struct lh_error *connections_create(struct connections_plan plan,
                                                struct connections **connections);

/// Cancels every call. Before evhttp is freed.
void connections_stop(struct connections *all);

/// After the event base is freed, which ends the last of them.
void connections_destroy(struct connections *all);

/// Ties a call to the connection of its request, and gives it the peer's address. False if that
/// connection is not one of ours, and so has no TLS.
LH_MUST_USE bool connections_begin_call(struct connections *all, struct evhttp_request *request,
                                        struct call *call);

/// Just before its response is sent.
void connections_end_call(struct evhttp_request *request, struct call *call);
