// The first byte picks a route. Then come parameters, each a name and a value that end with a NUL,
// and after an empty name the body.
#include <stdlib.h>

#include "proto/json.h"
#include "server/api/describe.h"
#include "server/web/rest/form.h"
#include "tests/fuzz/fuzz.h"

/// What was read is a query that could cross the link, and that the audit log can describe.
static void use(struct lh_arena *arena, const struct route *route, ProtobufCMessage *form)
{
    struct lh_bytes packed;
    ProtobufCMessage *again;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    if (lh_pb_pack(arena, form, &packed) || lh_pb_unpack(arena, route->form, packed, &again) ||
        lh_json_append(&text, again))
        abort();
    Lh__Query query = LH__QUERY__INIT;
    query.body_case = route->member;
    query.status = (void *)form;
    describe_query(&query, &text);
    if (rule_of(&query) != route->rule)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    route_list routes = {0};
    const char *copy = lh_arena_copy(&arena, data, size);
    if (size < 1 || !copy || routes_list(&arena, &routes))
        return 0;
    const struct route *route = &routes.items[data[0] % routes.count];
    struct web_parameter parameters[16];
    struct web_request request = {route->method, route->path, .parameters = parameters};
    size_t at = 1;
    while (at < size && copy[at] && request.parameter_count < LH_COUNT(parameters)) {
        size_t value_at = LH_MIN(at + strlen(copy + at) + 1, size);
        parameters[request.parameter_count++] = (struct web_parameter){copy + at, copy + value_at};
        at = value_at + strlen(copy + value_at) + 1;
    }
    if (at < size)
        request.body = (struct lh_bytes){data + at + 1, size - at - 1};
    ProtobufCMessage *form;
    struct lh_error *err = form_read(&arena, route, &request, INT64_C(1790000000000), &form);
    if (!err)
        use(&arena, route, form);
    else if (err->code != LH_USAGE)
        abort();
    lh_error_free(err);
    return 0;
}
