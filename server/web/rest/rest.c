#include "server/web/rest/rest.h"

#include "base/clock.h"
#include "base/text.h"
#include "proto/json.h"
#include "server/api/audited.h"
#include "server/web/rest/files.h"
#include "server/web/rest/form.h"

// The build makes these of docs/openapi.json.
extern const uint8_t rest_document[];
extern const size_t rest_document_bytes;

/// All that follows the prefix is the name, slashes too. NULL if it is no such path.
static const char *pprof_service(const char *path)
{
    size_t len = strlen(REST_PPROF_PREFIX);
    return lh_text_starts_with(path, REST_PPROF_PREFIX) && path[len] ? path + len : NULL;
}

static bool find_route(const char *path, struct route *route)
{
    return route_find(pprof_service(path) ? REST_ROOT "export" : path, route);
}

Lh__Query__BodyCase rest_member(const struct web_request *request)
{
    struct route route;
    return find_route(request->path, &route) ? route.member : LH__QUERY__BODY__NOT_SET;
}

static struct lh_error *refuse_path(struct lh_arena *arena, const char *path)
{
    route_list routes = {0};
    LH_TRY(routes_list(arena, &routes));
    const char **paths = LH_NEW(arena, const char *, routes.count);
    LH_TRY_ALLOC(paths);
    size_t root = strlen(REST_ROOT);
    for (size_t i = 0; i < routes.count; i++)
        paths[i] = routes.items[i].path + root;
    const char *likely = lh_text_starts_with(path, REST_ROOT)
                             ? lh_text_likeliest(path + root, paths, routes.count)
                             : NULL;
    if (likely)
        return lh_error_new(LH_NOT_FOUND, "there is no such route; did you mean " REST_ROOT "%s?",
                            likely);
    return lh_error_new(LH_NOT_FOUND, "there is no such route; " REST_DOCUMENT_PATH " lists them");
}

static void refuse_method(struct lh_arena *arena, enum web_method wanted,
                          struct web_response *response)
{
    bool is_get = wanted == WEB_GET;
    web_refuse(arena, 405, "method_not_allowed",
               is_get ? "this only looks, so ask with GET" : "this is a command, so send a POST",
               response);
    response->allow = is_get ? "GET, HEAD" : "POST";
}

/// A service's profile is an export with these two parameters settled.
static struct lh_error *as_export(struct lh_arena *arena, const char *service,
                                  struct web_request *request)
{
    struct web_parameter *all = LH_NEW(arena, struct web_parameter, request->parameter_count + 2);
    LH_TRY_ALLOC(all);
    all[0] = (struct web_parameter){"service", service};
    all[1] = (struct web_parameter){"format", "pprof"};
    for (size_t i = 0; i < request->parameter_count; i++)
        all[i + 2] = request->parameters[i];
    request->parameters = all;
    request->parameter_count += 2;
    return NULL;
}

static struct lh_error *respond_with_json(struct lh_arena *arena, const ProtobufCMessage *reply,
                                          struct web_response *response)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer json = {0};
    LH_TRY(lh_json_append(&json, reply));
    response->content_type = WEB_JSON;
    response->body.len = json.len;
    LH_TRY_ALLOC(response->body.data = lh_arena_copy(arena, json.data, json.len));
    return NULL;
}

/// Whoever lacks the role is told that, however the request is formed.
static struct lh_error *read_form(const struct asking *asking, const struct route *route,
                                  const struct web_request *request, ProtobufCMessage **form)
{
    struct lh_error *err = form_read(asking->arena, route, request, lh_now_unix_ms(), form);
    struct lh_error *refusal = err ? check_unread_query(asking, route->rule) : NULL;
    if (!refusal)
        return err;
    lh_error_free(err);
    return refusal;
}

static struct lh_error *follow(const struct asking *asking, const struct route *route,
                               struct web_request request, struct web_response *response)
{
    struct lh_arena *arena = asking->arena;
    if (pprof_service(request.path))
        LH_TRY(as_export(arena, pprof_service(request.path), &request));
    ProtobufCMessage *form, *reply;
    LH_TRY(read_form(asking, route, &request, &form));
    LH_TRY(route->custom->perform ? route->custom->perform(asking, route, form, &reply)
                                  : ask_member(asking, route->member, form, &reply));
    return bytes_field_of(route->reply) ? file_respond(arena, form, reply, response)
                                        : respond_with_json(arena, reply, response);
}

struct lh_error *rest_handle(const struct asking *asking, const struct web_request *request,
                             struct web_response *response)
{
    if (lh_text_equal(request->path, REST_SYMBOLS_PATH))
        return NULL; // a profile already has every name that the server knows
    struct route route = {.method = WEB_GET};
    bool is_document = lh_text_equal(request->path, REST_DOCUMENT_PATH);
    if (!is_document && !find_route(request->path, &route))
        return refuse_path(asking->arena, request->path);
    if (request->method != route.method) {
        refuse_method(asking->arena, route.method, response);
        return NULL;
    }
    if (is_document) {
        response->content_type = WEB_JSON;
        response->body = (struct lh_bytes){rest_document, rest_document_bytes};
        return NULL;
    }
    struct lh_error *err = follow(asking, &route, *request, response);
    if (!err)
        return NULL;
    err = form_reword(asking->arena, &route, err);
    if (!bytes_field_of(route.form))
        return err;
    enum lh_code code = err->code;
    web_fail(asking->arena, err, response);
    // These are about what was sent.
    if (code == LH_LIMIT || code == LH_UNSUPPORTED)
        response->status = code == LH_LIMIT ? 413 : 415;
    return NULL;
}
