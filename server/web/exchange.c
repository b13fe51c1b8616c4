#include "server/web/exchange.h"

#include <jansson.h>

#include "base/text.h"

enum { MAX_MESSAGE_BYTES = 4 * LH_KIB };

static const char no_memory[] =
    "{\"error\": {\"code\": \"no_memory\", \"message\": \"out of memory\"}}\n";

void web_refuse(struct lh_arena *arena, int status, const char *code, const char *message,
                struct web_response *response)
{
    json_t *object = json_pack("{s:{s:s, s:s}}", "error", "code", code, "message",
                               lh_text_clean_copy(arena, message, MAX_MESSAGE_BYTES));
    char *dumped = object ? json_dumps(object, 0) : NULL;
    const char *body = dumped ? lh_arena_printf(arena, "%s\n", dumped) : NULL;
    free(dumped);
    json_decref(object);
    *response = (struct web_response){.status = status,
                                      .content_type = WEB_JSON,
                                      .body = lh_bytes_of_text(body ? body : no_memory)};
}

void web_fail(struct lh_arena *arena, struct lh_error *err, struct web_response *response)
{
    static const struct {
        int status;
        const char *code;
    } sorts[] = {
        [LH_FAILED] = {500, "failed"},
        [LH_NO_MEMORY] = {500, "no_memory"},
        [LH_USAGE] = {400, "usage"},
        [LH_MALFORMED] = {400, "malformed"},
        [LH_LIMIT] = {422, "limit"},
        [LH_NOT_FOUND] = {404, "not_found"},
        [LH_DENIED] = {403, "denied"},
        [LH_UNAVAILABLE] = {503, "unavailable"},
        [LH_UNSUPPORTED] = {501, "unsupported"},
        [LH_DISPLACED] = {409, "displaced"},
    };
    // A node of a later release can fail with a code that this one does not know.
    bool is_known = (size_t)err->code < LH_COUNT(sorts) && sorts[err->code].code;
    enum lh_code code = is_known ? err->code : LH_FAILED;
    web_refuse(arena, sorts[code].status, sorts[code].code, err->message, response);
    lh_error_free(err);
}
