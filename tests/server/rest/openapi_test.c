// docs/openapi.json against the routes, and against what the JSON writer makes of each reply.
#include "base/file.h"
#include "base/text.h"
#include "proto/json.h"
#include "proto/pb_fields.h"
#include "server/web/rest/keys.h"
#include "server/web/rest/rest.h"
#include "tests/server/rest/document.h"

#define ADVICE "; 'cmake --build build --target openapi' writes docs/openapi.json anew"

static route_list all_routes(void)
{
    route_list routes = {0};
    assert_ok(routes_list(test_arena(), &routes));
    return routes;
}

static json_t *operation_of(const struct route *route)
{
    json_t *operation = openapi_operation(route->path, route->method == WEB_GET ? "get" : "post");
    if (!operation)
        fail_msg("%s is not described" ADVICE, route->path);
    return operation;
}

TEST(file_is_what_the_definitions_give_and_what_is_served)
{
    const char *path = test_text("%s/openapi.json", test_folder());
    struct child writer = child_run(WORDS(test_built("tests/write_openapi"), SOURCE_FOLDER, path),
                                    (struct child_options){0});
    assert_string_equal(child_errors(&writer), "");
    struct lh_bytes written;
    assert_ok(lh_file_read(test_arena(), path, 4 * LH_MIB, &written));
    const char *kept = source_text("docs/openapi.json");
    if (!lh_text_equal((const char *)written.data, kept))
        fail_msg("the file is out of date" ADVICE);

    struct web_response response = {0};
    assert_ok(rest_handle(&(struct asking){.arena = test_arena()},
                          &(struct web_request){.path = "/api/v1/openapi.json"}, &response));
    assert_int_equal(response.body.len, strlen(kept));
    assert_memory_equal(response.body.data, kept, strlen(kept));
}

TEST(every_route_is_described_with_its_role_and_keys_and_nothing_else_is)
{
    route_list routes = all_routes();
    for (size_t i = 0; i < routes.count; i++) {
        const struct route *route = &routes.items[i];
        json_t *operation = operation_of(route);
        assert_string_equal(cli_text(operation, "x-role"), lh_role_name(route->rule->role));
        assert_true(*cli_text(operation, "summary"));
        json_t *parameters = cli_at(operation, "parameters");
        json_t *body = cli_at(operation, "requestBody.content.application/json.schema.properties");
        ProtobufCMessage *form;
        key_list keys = {0};
        assert_ok(keys_list(test_arena(), route->form, route->custom, &form, &keys));
        size_t count = 0;
        for (const struct key *key = keys.items; key < keys.items + keys.count; key++) {
            if (key->is_hidden || key->type == KEY_BODY)
                continue;
            if (body)
                assert_non_null(json_object_get(body, key->name));
            else
                assert_string_equal(cli_text(json_array_get(parameters, count), "name"), key->name);
            count++;
        }
        assert_int_equal(json_object_size(body) + json_array_size(parameters), count);
    }
    assert_non_null(openapi_operation("/api/v1/pprof/{service}", "get"));
    assert_non_null(openapi_operation("/api/v1/openapi.json", "get"));
    assert_int_equal(json_object_size(cli_at(openapi_document(), "paths")), routes.count + 2);
}

/// With only what it must have, or with every field and one item in each list.
static ProtobufCMessage *specimen_of(const ProtobufCMessageDescriptor *type, bool is_full)
{
    char *message = lh_pb_new(test_arena(), type);
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        if (!is_full && field->label != PROTOBUF_C_LABEL_REQUIRED)
            continue;
        void *slot = message + field->offset, *quantifier = message + field->quantifier_offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            *(size_t *)quantifier = 1;
            slot = *(void **)slot = lh_arena_alloc(test_arena(), 1, lh_pb_item_size(field->type));
        } else if (field->quantifier_offset) {
            *(protobuf_c_boolean *)quantifier = true;
        }
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            *(void **)slot = specimen_of(field->descriptor, is_full);
        else if (field->type == PROTOBUF_C_TYPE_STRING && is_full)
            *(const char **)slot = "text";
        else if (field->type == PROTOBUF_C_TYPE_ENUM)
            *(int *)slot = ((const ProtobufCEnumDescriptor *)field->descriptor)->values[0].value;
    }
    return (ProtobufCMessage *)message;
}

static json_t *json_of(const ProtobufCMessage *message)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    assert_ok(lh_json_append(&text, message));
    return cli_parse(lh_buffer_text(&text));
}

TEST(emptiest_and_fullest_reply_of_every_route_fit_its_schema)
{
    route_list routes = all_routes();
    for (size_t i = 0; i < 2 * routes.count; i++) {
        const struct route *route = &routes.items[i / 2];
        json_t *schema = reply_schema(operation_of(route));
        assert_int_equal(!schema, !!bytes_field_of(route->reply));
        const char *misfit =
            schema ? schema_misfit(schema, json_of(specimen_of(route->reply, i % 2))) : NULL;
        if (misfit)
            fail_msg("%s: reply%s", route->path, misfit);
    }
}

TEST(schema_allows_null_only_where_a_reply_can_have_it)
{
    json_t *schema = reply_schema(openapi_operation("/api/v1/leaks", "get"));
    json_t *reply = json_of(specimen_of(&lh__leaks_reply__descriptor, true));
    json_object_set_new(cli_at(reply, "findings.0"), "seconds_to_limit", json_null());
    assert_null(schema_misfit(schema, reply));
    json_object_set_new(cli_at(reply, "findings.0"), "verdict", json_null());
    assert_string_equal(schema_misfit(schema, reply), ".findings.0.verdict has another type");
}

/// `times` remembers of each key whether it is a time.
static void check_keys(const ProtobufCMessageDescriptor *type, json_t *seen, json_t *times)
{
    if (json_object_get(seen, type->name))
        return;
    json_t *own = json_object();
    json_object_set_new(seen, type->name, own);
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        const char *key = test_text("%.*s", (int)lh_json_key_length(field), field->name);
        if (json_object_get(own, key))
            fail_msg("%s has the key %s twice", type->name, key);
        json_object_set_new(own, key, json_true());
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            check_keys(field->descriptor, seen, times);
        if (field->type != PROTOBUF_C_TYPE_STRING && !lh_json_is_time(field))
            continue;
        json_t *is_time = json_object_get(times, key);
        if (is_time && json_is_true(is_time) != lh_json_is_time(field))
            fail_msg("%s.%s is a time in some replies and other text in others", type->name, key);
        json_object_set_new(times, key, json_boolean(lh_json_is_time(field)));
    }
}

TEST(no_reply_repeats_a_key_and_a_time_is_a_time_everywhere)
{
    json_t *seen = cli_parse("{}"), *times = cli_parse("{}");
    route_list routes = all_routes();
    for (size_t i = 0; i < routes.count; i++)
        check_keys(routes.items[i].reply, seen, times);
    assert_true(json_is_true(json_object_get(times, "last_snapshot")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_is_what_the_definitions_give_and_what_is_served),
        cmocka_unit_test(every_route_is_described_with_its_role_and_keys_and_nothing_else_is),
        cmocka_unit_test(emptiest_and_fullest_reply_of_every_route_fit_its_schema),
        cmocka_unit_test(schema_allows_null_only_where_a_reply_can_have_it),
        cmocka_unit_test(no_reply_repeats_a_key_and_a_time_is_a_time_everywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
