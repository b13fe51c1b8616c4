// One HTTP request and its response, as the handlers see them: whole, in memory, and with nothing
// of the library that carried them. Handlers block, so they run off the loop.
#pragma once

#include "server/api/api.h"

enum { WEB_MAX_HEAD_BYTES = 16 * LH_KIB, WEB_MAX_BODY_BYTES = 512 * LH_KIB };

enum web_method {
    WEB_GET, // also HEAD, whose body is dropped on the way out
    WEB_POST,
};

struct web_parameter {
    const char *name, *value; // "a" alone is "a="
};

/// Its caller is known, and it did not come from another site. Its texts are decoded and had no
/// NUL, but may be any other bytes.
struct web_request {
    enum web_method method;
    const char *path;                       // with no query string
    const struct web_parameter *parameters; // of the query string, in order, repeats and all
    size_t parameter_count;
    struct lh_bytes body; // of a POST, declared as JSON or as raw bytes; it may be empty
};

/// All of it is static or in the asking's arena.
struct web_response {
    int status;
    const char *content_type; // NULL if there is no body
    struct lh_bytes body;
    const char *file_name; // to save it under; NULL to show it
    char *const *notes;    // about a file; they are sent as Leakhound-Note headers
    size_t note_count;
    const char *allow; // with status 405: the methods that the path has
};

/// `response` comes as 200 with no body. An error is sent as web_fail makes it.
typedef struct lh_error *web_handler(const struct asking *asking, const struct web_request *request,
                                     struct web_response *response);

#define WEB_JSON "application/json"

/// Makes `response` {"error": {"code": CODE, "message": MESSAGE}}. Any bytes may be in `message`.
void web_refuse(struct lh_arena *arena, int status, const char *code, const char *message,
                struct web_response *response);

/// The same, with the status and code that suit the error. Takes the error.
void web_fail(struct lh_arena *arena, struct lh_error *err, struct web_response *response);
