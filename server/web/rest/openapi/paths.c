#include "server/web/rest/openapi/paths.h"

#include "base/text.h"
#include "server/web/rest/files.h"
#include "server/web/rest/openapi/comments.h"
#include "server/web/rest/openapi/summaries.h"

static json_t *content_of(const char *type, json_t *schema)
{
    return json_pack("{s:{s:o}}", type, "schema", schema);
}

static json_t *file_content(const char *type)
{
    return content_of(type, json_pack("{s:s, s:s}", "type", "string", "format", "binary"));
}

static json_t *responses_with(json_t *content)
{
    return json_pack("{s:{s:s, s:o}, s:{s:s}}", "200", "description", "The reply", "content",
                     content, "default", "$ref", "#/components/responses/Error");
}

static json_t *parameters_of(struct document *document, const key_list *keys)
{
    json_t *parameters = json_array();
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = &keys->items[i];
        if (!key->is_hidden && key->type != KEY_BODY)
            json_array_append_new(
                parameters, json_pack("{s:s, s:s, s:o*, s:o, s:s*}", "name", key->name, "in",
                                      "query", "required", key_is_needed(key) ? json_true() : NULL,
                                      "schema", schema_of_key(document, key), "description",
                                      key_description(document, key)));
    }
    return parameters;
}

/// Gives the route's keys too.
static struct lh_error *describe(struct document *document, const struct route *route,
                                 key_list *keys, json_t **operation)
{
    ProtobufCMessage *form;
    LH_TRY(keys_list(&document->arena, route->form, route->custom, &form, keys));
    const char *words = route->rule->action;
    char *id = lh_arena_strdup(&document->arena, words);
    LH_TRY_ALLOC(id);
    for (char *space; (space = strchr(id, ' '));)
        *space = '_';
    const char *comment = comment_of(document->comments, route->form->name, NULL);
    const char *role = lh_role_name(route->rule->role);
    *operation = json_pack("{s:s, s:[s#], s:s, s:o, s:s}", "operationId", id, "tags", words,
                           (int)strcspn(words, " "), "summary", summary_of(words) ?: comment ?: words,
                           "description",
                           json_sprintf("%s%sIt needs the role %s.", comment ? comment : "",
                                        comment ? "\n\n" : "", role),
                           "x-role", role);
    LH_TRY_ALLOC(*operation);
    bool sends_bytes = bytes_field_of(route->form);
    if (route->method == WEB_GET || sends_bytes)
        json_object_set_new(*operation, "parameters", parameters_of(document, keys));
    if (route->method == WEB_POST)
        json_object_set_new(*operation, "requestBody",
                            json_pack("{s:b, s:o}", "required", true, "content",
                                      sends_bytes
                                          ? file_content(WEB_BYTES)
                                          : content_of(WEB_JSON, schema_of_keys(document, keys))));
    bool is_export = route->reply == &lh__export_reply__descriptor;
    json_object_set_new(
        *operation, "responses",
        responses_with(bytes_field_of(route->reply)
                           ? file_content(is_export ? "*/*" : WEB_BYTES)
                           : content_of(WEB_JSON, schema_of_reply(document, route->reply))));
    return NULL;
}

/// It takes the keys of `export`, but for the two that it settles.
static json_t *describe_pprof(struct document *document, key_list *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        keys->items[i].is_hidden |= lh_text_equal(keys->items[i].name, "service") ||
                                    lh_text_equal(keys->items[i].name, "format");
    json_t *parameters = parameters_of(document, keys);
    json_array_insert_new(parameters, 0,
                          json_pack("{s:s, s:s, s:b, s:{s:s}}", "name", "service", "in", "path",
                                    "required", true, "schema", "type", "string"));
    return json_pack("{s:{s:s, s:[s], s:s, s:s, s:o, s:o}}", "get", "operationId", "pprof", "tags",
                     "export", "summary", "A service's heap, for `go tool pprof`", "x-role",
                     "viewer", "parameters", parameters, "responses",
                     responses_with(file_content(WEB_BYTES)));
}

static json_t *describe_document(void)
{
    return json_pack("{s:{s:s, s:s, s:s, s:o}}", "get", "operationId", "openapi", "summary",
                     "This document", "x-role", "viewer", "responses",
                     responses_with(content_of(WEB_JSON, json_pack("{s:s}", "type", "object"))));
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct route *)a)->path, ((const struct route *)b)->path);
}

struct lh_error *paths_describe(struct document *document, json_t *paths)
{
    route_list routes = {0};
    LH_TRY(routes_list(&document->arena, &routes));
    lh_sort(routes.items, routes.count, sizeof *routes.items, compare_paths);
    for (size_t i = 0; i < routes.count; i++) {
        const struct route *route = &routes.items[i];
        key_list keys = {0};
        json_t *operation;
        LH_TRY(describe(document, route, &keys, &operation));
        json_t *item = json_pack("{s:o}", route->method == WEB_GET ? "get" : "post", operation);
        LH_TRY_ALLOC(!json_object_set_new(paths, route->path, item));
        if (route->member == LH__QUERY__BODY_EXPORT_FILE)
            LH_TRY_ALLOC(!json_object_set_new(paths, REST_PPROF_PREFIX "{service}",
                                              describe_pprof(document, &keys)));
    }
    LH_TRY_ALLOC(!json_object_set_new(paths, REST_DOCUMENT_PATH, describe_document()));
    return NULL;
}
