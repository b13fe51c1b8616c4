// A request on its way from the loop through the workers and back. One thread has it at a time.
#pragma once

#include "server/api/requests.h"
#include "server/web/head.h"

enum {
    STATUS_OK = 200,
    STATUS_NO_CONTENT = 204,
    STATUS_SEE_OTHER = 303,
    STATUS_NOT_MODIFIED = 304,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHENTICATED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_BAD_METHOD = 405,
    STATUS_TOO_LARGE = 413,
    STATUS_BAD_MEDIA_TYPE = 415,
    STATUS_TOO_MANY = 429,
    STATUS_UNAVAILABLE = 503,
};

struct call {
    struct lh_arena arena;
    struct connection *connection; // the loop's alone; NULL once it has ended
    struct head head;
    struct web_request request;
    bool is_head;    // the method was HEAD
    uint64_t source; // as handshake_source gives it
    struct caller caller;

    // Any thread may use these two.
    atomic_bool is_cancelled;
    atomic_bool is_admitted; // from then on `caller` is fixed, and may be read

    // Set if it is a query, which has yet to be answered.
    web_handler *handler;
    enum query_sort sort;

    struct web_response response;
    const char *location, *set_cookie;
    const char *etag; // lets a browser keep the response, and ask whether it has changed
    bool ends_connection;
};
