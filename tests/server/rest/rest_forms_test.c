// From a request to the query that it means, or to its refusal, with no server.
#include "proto/dump.h"
#include "proto/trigger.h"
#include "proto/why.h"
#include "server/web/rest/files.h"
#include "server/web/rest/form.h"
#include "server/web/rest/keys.h"
#include "server/web/rest/rest.h"
#include "tests/support/check.h"

#define NOW_UNIX_MS INT64_C(1790000000000)

/// `target` is a route and its decoded query string, such as "top?limit=3".
static struct web_request request_of(const char *target, const char *body)
{
    char *rest = test_text(REST_ROOT "%s", target);
    struct web_request request = {.method = body ? WEB_POST : WEB_GET,
                                  .path = strsep(&rest, "?"),
                                  .body = lh_bytes_of_text(body ? body : "")};
    LH_VECTOR(struct web_parameter) parameters = {0};
    while (rest) {
        char *value = strsep(&rest, "&"), *name = strsep(&value, "=");
        assert_true(LH_PUSH(test_arena(), &parameters, (struct web_parameter){name, value ?: ""}));
    }
    request.parameters = parameters.items;
    request.parameter_count = parameters.count;
    return request;
}

static struct lh_error *read_form(const char *target, const char *body, ProtobufCMessage **form)
{
    struct web_request request = request_of(target, body);
    struct route route;
    assert_true(route_find(request.path, &route));
    assert_int_equal(route.method, request.method);
    return form_read(test_arena(), &route, &request, NOW_UNIX_MS, form);
}

static void *form_of(const char *target, const char *body)
{
    ProtobufCMessage *form;
    assert_ok(read_form(target, body, &form));
    assert_true(protobuf_c_message_check(form));
    return form;
}

static void assert_refused(const char *target, const char *body, const char *why)
{
    assert_fails(read_form(target, body, &(ProtobufCMessage *){NULL}), LH_USAGE, why);
}

static size_t count_keys(const key_list *keys, const char *name, size_t len)
{
    size_t count = 0;
    for (size_t i = 0; i < keys->count; i++)
        count += strlen(keys->items[i].name) == len && !strncmp(keys->items[i].name, name, len);
    return count;
}

static void assert_keys_are_sound(const struct route *route)
{
    ProtobufCMessage *form;
    key_list keys = {0};
    assert_ok(keys_list(test_arena(), route->form, route->custom, &form, &keys));
    for (const struct key *key = keys.items; key < keys.items + keys.count; key++) {
        if (count_keys(&keys, key->name, strlen(key->name)) != 1)
            fail_msg("%s has two keys %s; rename one in keys.c", route->path, key->name);
        assert_false(key->is_hidden && key_is_needed(key));
        assert_false(key->field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF);
        assert_true(key->type != KEY_BODY || (key->owner == form && !key_is_list(key)));
    }
    const struct custom *custom = route->custom;
    for (size_t i = 0; i < LH_COUNT(custom->defaults) && custom->defaults[i]; i++)
        assert_true(count_keys(&keys, custom->defaults[i], strcspn(custom->defaults[i], "=")));
    for (size_t i = 0; i < LH_COUNT(custom->hidden) && custom->hidden[i]; i++)
        assert_true(count_keys(&keys, custom->hidden[i], strlen(custom->hidden[i])));
}

TEST(every_query_has_a_route_of_its_own_whose_keys_are_distinct)
{
    route_list routes = {0};
    assert_ok(routes_list(test_arena(), &routes));
    size_t members = 0;
    for (size_t i = 0; i < routes.count; i++) {
        struct route found;
        assert_true(route_find(routes.items[i].path, &found));
        assert_ptr_equal(found.rule, routes.items[i].rule);
        assert_true(found.method == WEB_POST || !found.rule->is_audited);
        assert_keys_are_sound(&found);
        members += !i || found.member != routes.items[i - 1].member;
    }
    assert_int_equal(members, lh__query__descriptor.n_fields - 1); // all but web_link
}

TEST(parameters_are_typed_as_for_the_cli)
{
    Lh__TopQuery *top = form_of("top?service=a/b <c>&pid=7&label=x=1&label=y=2&since=2h"
                                "&until=2026-09-21T14:13:20Z&kind=mmap&all&limit=0",
                                NULL);
    assert_string_equal(top->select->service, "a/b <c>");
    assert_true(top->select->has_pid && top->select->pid == 7);
    assert_int_equal(top->select->n_labels, 2);
    assert_string_equal(top->select->labels[1], "y=2");
    assert_int_equal(top->select->since_unix_ms, NOW_UNIX_MS - 2 * LH_HOUR_MS);
    assert_int_equal(top->select->until_unix_ms, NOW_UNIX_MS);
    assert_true(top->has_kind && top->kind == LH__KIND__MMAP && top->all && !top->limit);

    Lh__FindingsListQuery *list = form_of("findings/list?state=fixed&state=muted&all=0", NULL);
    assert_true(list->n_states == 2 && list->states[1] == LH__FINDING__STATE__MUTED && !list->all);
    Lh__BackupPieceQuery *piece = form_of("backup/read", "{\"copy\": \"18446744073709551615\"}");
    assert_true(piece->copy == UINT64_MAX);
}

TEST(body_takes_numbers_or_text_and_null_is_absent)
{
    Lh__HuntStartQuery *hunt =
        form_of("hunt/start", "{\"service\": \"{[[[[[\\\"\", \"node\": null, \"label\": \"a=b\","
                              "\"share_of_nodes\": 0.25, \"for_ms\": \"1h30m\","
                              "\"every_ms\": 5000, \"sample_bytes\": \"64K\"}");
    assert_string_equal(hunt->select->service, "{[[[[[\"");
    assert_true(!hunt->select->node && hunt->select->n_labels == 1 && !hunt->has_nodes);
    assert_true(hunt->share_of_nodes == 0.25);
    assert_int_equal(hunt->for_ms, 90 * LH_MINUTE_MS);
    assert_int_equal(hunt->every_ms, 5000);
    assert_int_equal(hunt->sample_bytes, 64 * LH_KIB);

    Lh__SymbolsOfferQuery *offer =
        form_of("symbols/offer", "{\"files\": [{\"id\": \"ab\", \"name\": \"shop\","
                                 "\"form\": \"debug\", \"bytes\": 9, \"grade\": 17}]}");
    assert_true(offer->n_files == 1 && offer->files[0]->grade == 17);
}

TEST(defaults_are_those_of_the_cli)
{
    assert_int_equal(((Lh__LeaksQuery *)form_of("leaks", NULL))->limit, 20);
    assert_int_equal(((Lh__TriageQuery *)form_of("triage", NULL))->limit, 0);
    assert_false(((Lh__PsQuery *)form_of("ps", NULL))->has_most_unprobed);
    assert_int_equal(((Lh__WhyPlanQuery *)form_of("why/plan", ""))->max_pause_ms,
                     LH_WHY_USUAL_PAUSE_MS);
    assert_int_equal(((Lh__DumpPlanQuery *)form_of("dump/take", ""))->max_pause_ms,
                     LH_DUMP_USUAL_PAUSE_MS);
    Lh__TriggerAddQuery *add = form_of("trigger/add", "{\"name\": \"big\", \"bytes\": \"2G\"}");
    assert_ok(lh_trigger_check(add->trigger));
    assert_int_equal(add->trigger->cooldown_ms, LH_DEFAULT_COOLDOWN_MS);
}

TEST(route_settles_which_command_a_query_is)
{
    static const char *const commands[] = {"attach", "detach", "enable", "disable"};
    for (size_t i = 0; i < LH_COUNT(commands); i++) {
        Lh__Query query = {.body_case = LH__QUERY__BODY_CONTROL,
                           .control = form_of(commands[i], "{}")};
        assert_string_equal(rule_of(&query)->action, commands[i]);
        assert_refused(commands[i], "{\"action\": \"attach\"}", "'action' is not a key");
    }
    Lh__ControlQuery *attach = form_of("attach", "{\"service\": \"nginx\", \"as\": \"edge\"}");
    assert_string_equal(attach->select->service, "nginx");
    assert_string_equal(attach->sampling->service, "edge");
    assert_true(((Lh__CountersQuery *)form_of("counters/now", ""))->now);
    assert_refused("counters?now=true", NULL, "'now' is not a key");
}

TEST(bytes_are_the_body_and_their_keys_are_in_the_url)
{
    Lh__SymbolsPieceQuery *piece = form_of("symbols/piece?upload=4&offset=9", "\x7f"
                                                                              "ELF");
    assert_true(piece->upload == 4 && piece->offset == 9 && piece->data.len == 4);
    assert_refused("symbols/piece?data=00", "x", "'data' is not a key");
}

TEST(bad_parameters_are_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"leaks?servce=a", "'servce' is not a key; did you mean 'service'?"},
        {"hunt/list?zebra=1", "this route takes limit"},
        {"status?x=1", "this route takes none"},
        {"leaks?=1", "'' is not a key"},
        {"leaks?limit=1&limit=1", "limit: it is given twice"},
        {"leaks?limit=-1", "limit: "},
        {"leaks?limit=", "limit: "},
        {"leaks?limit=4294967296", "limit: 4294967296 is more than 4294967295"},
        {"leaks?pid=9223372036854775808", "pid: "},
        {"leaks?since=soon", "since: 'soon'"},
        {"leaks?service=\xff", "service: it is not UTF-8"},
        {"leaks?label=a=b&label=\xed\xa0\x80", "label: it is not UTF-8"},
        {"top?by=colour", "by: 'colour' is not one of stack, function"},
        {"top?all=maybe", "all: 'maybe' is neither true nor false"},
        {"show", "id: it must be given"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_refused(cases[i][0], NULL, cases[i][1]);
    assert_refused("import/send?upload=18446744073709551616", "", "at most 64 bits");
    assert_refused("import/send?upload=-1", "", "at most 64 bits");
    char *many = "leaks?label=a=b";
    for (int i = 0; i < 1000; i++)
        many = test_text("%s&label", many);
    assert_refused(many, NULL, "label: it takes at most 1000 values");
}

TEST(bad_bodies_are_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"{\"for\": \"1h\"}", "did you mean 'for_ms'?"},
        {"{\"select\": {}}", "'select' is not a key"},
        {"{\"pid\": 1, \"pid\": 1}", "duplicate object key"},
        {"{\"pid\": 1} x", "bad JSON at line 1"},
        {"[]", "not a JSON object"},
        {"{\"service\": \"a\\u0000b\"}", "has a NUL"},
        {"{\"service\": \"\xff\"}", "unable to decode byte 0xff"},
        {"{\"service\": 7}", "service: it must be a string"},
        {"{\"service\": [\"a\"]}", "service: it must be a string"},
        {"{\"label\": [null]}", "label: it must be a string"},
        {"{\"pid\": 1.5}", "pid: it must be a whole number"},
        {"{\"pid\": 99999999999999999999}", "too big integer"},
        {"{\"for_ms\": -1}", "for_ms: "},
        {"{\"for_ms\": 9223372036854775807}", "for_ms: "},
        {"{\"sample_bytes\": \"99999999999T\"}", "sample_bytes: "},
        {"{\"share_of_nodes\": 1e999}", "overflow"},
        {"{\"share_of_nodes\": \"nan\"}", "share_of_nodes: 'nan' is not a number"},
        {"{\"label\": [[[[[]]]]]}", "nested more than 4 deep"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_refused("hunt/start", cases[i][0], cases[i][1]);
    assert_refused("hunt/start?service=a", "", "as a JSON object in the body");
    assert_refused("snapshot", "{\"since\": 1790000000}", "since: it must be a string such as");
    assert_refused("symbols/offer", "{\"files\": [{\"id\": \"ab\"}]}", "files: name: it must be");
}

static struct web_response response_to(const char *target, const char *body)
{
    struct web_request request = request_of(target, body);
    struct web_response response = {0};
    struct asking asking = {.caller = &(struct lh_identity){.role = LH_ROLE_VIEWER},
                            .arena = test_arena()};
    struct lh_error *err = rest_handle(&asking, &request, &response);
    if (err)
        web_fail(test_arena(), err, &response);
    return response;
}

TEST(wrong_path_gets_a_suggestion_and_wrong_method_the_right_one)
{
    struct web_response response = response_to("hunts/list", NULL);
    assert_int_equal(response.status, 404);
    assert_contains((char *)response.body.data, "did you mean /api/v1/hunt/list?");
    assert_int_equal(response_to("pprof/", NULL).status, 404);
    assert_int_equal(response_to("control", "{}").status, 404);
    response = response_to("hunt/start", NULL);
    assert_int_equal(response.status, 405);
    assert_string_equal(response.allow, "POST");
    assert_string_equal(response_to("pprof/shop", "").allow, "GET, HEAD");
    assert_int_equal(response_to("pprof/shop?format=svg", NULL).status, 400);
}

TEST(export_gets_a_safe_name_and_the_type_of_its_format)
{
    Lh__ExportQuery *query = form_of("export?format=svg&service=../a\"\r\nX: \xc3\xa9", NULL);
    Lh__ExportReply reply = LH__EXPORT_REPLY__INIT;
    reply.notes = (char *[]){"No process matches."};
    reply.n_notes = 1;
    struct web_response response = {0};
    assert_fails(file_respond(test_arena(), &query->base, &reply.base, &response), LH_NOT_FOUND,
                 "nothing to export. No process matches.");
    reply.contents = lh_pb_of_bytes(lh_bytes_of_text("<svg/>"));
    assert_ok(file_respond(test_arena(), &query->base, &reply.base, &response));
    assert_string_equal(response.file_name, "leakhound-___a___X____.svg");
    assert_string_equal(response.content_type, "image/svg+xml");
    assert_int_equal(response.note_count, 1);
}

TEST(errors_name_keys_and_not_options_but_leave_quotations_alone)
{
    struct route route;
    assert_true(route_find(REST_ROOT "hunt/start", &route));
    struct lh_error *err = lh_error_new(
        LH_USAGE,
        "--for: a hunt's --sample-bytes, not --since; see 'leakhound ps --node a' --node '--");
    assert_fails(
        form_reword(test_arena(), &route, err), LH_USAGE,
        "'for_ms': a hunt's 'sample_bytes', not --since; see 'leakhound ps --node a' 'node' '--");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_query_has_a_route_of_its_own_whose_keys_are_distinct),
        cmocka_unit_test(parameters_are_typed_as_for_the_cli),
        cmocka_unit_test(body_takes_numbers_or_text_and_null_is_absent),
        cmocka_unit_test(defaults_are_those_of_the_cli),
        cmocka_unit_test(route_settles_which_command_a_query_is),
        cmocka_unit_test(bytes_are_the_body_and_their_keys_are_in_the_url),
        cmocka_unit_test(bad_parameters_are_refused_with_the_cause),
        cmocka_unit_test(bad_bodies_are_refused_with_the_cause),
        cmocka_unit_test(wrong_path_gets_a_suggestion_and_wrong_method_the_right_one),
        cmocka_unit_test(export_gets_a_safe_name_and_the_type_of_its_format),
        cmocka_unit_test(errors_name_keys_and_not_options_but_leave_quotations_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
