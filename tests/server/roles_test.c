// Walks the protocol's own definition, so a new message or query is judged here without being
// added.
#include "server/api/rules.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"

static struct site site;

/// Stated apart from rules.c, so that opening a query to viewers takes two edits.
static const char viewer_queries[] =
    " web_link web_ca"
    " status nodes ps top diff leaks export_file show triage counters findings_list"
    " findings_history findings_mutes hunt_list hunt_watch hunt_report trigger_list notify_list"
    " services flame why_last"
    " schedule_list schedule_reports schedule_report symbols_list symbols_missing ";

static bool is_among(const char *name, const char *names)
{
    return strstr(names, test_text(" %s ", name)) != NULL;
}

static bool is_denied(struct lh_error *err)
{
    bool denied = err && err->code == LH_DENIED;
    lh_error_free(err);
    return denied;
}

TEST(every_query_has_a_rule_that_the_server_holds_each_role_to)
{
    struct lh_credentials viewer = site_join(&site, "viewer", "vera");
    struct lh_credentials agent = site_join(&site, "agent", "node");
    int64_t refusals = 0;
    for (unsigned i = 0; i < lh__query__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &lh__query__descriptor.fields[i];
        Lh__Query *query = query_of((Lh__Query__BodyCase)field->id);
        const struct rule *rule = rule_of(query);
        if (!rule)
            fail_msg("server/api/rules.c has no line for %s", field->name);
        bool is_open = is_among(field->name, viewer_queries);
        if (is_denied(ask_as(viewer, query)) == is_open)
            fail_msg("a viewer is %s %s", is_open ? "refused" : "allowed", field->name);
        if (!is_denied(ask_as(agent, query)))
            fail_msg("an agent is allowed %s", field->name);
        assert_ok(rule_check(rule, &(struct lh_identity){.role = LH_ROLE_OPERATOR}));
        refusals += !is_open;
    }
    Lh__Query *audit = query_of(LH__QUERY__BODY_AUDIT);
    audit->audit->who = "vera";
    LH_PB_SET(audit->audit, refused, true);
    assert_int_equal(site_ask(&site, audit)->audit->entries_total, refusals);

    Lh__Query *now = query_of(LH__QUERY__BODY_COUNTERS);
    LH_PB_SET(now->counters, now, true);
    assert_fails(ask_as(viewer, now), LH_DENIED, "needs operator");
}

TEST(query_with_no_rule_is_refused_even_to_an_operator)
{
    assert_fails(ask_as(site.operator_credentials, &(Lh__Query)LH__QUERY__INIT), LH_UNSUPPORTED,
                 "does not know this query");
}

TEST(query_that_cannot_be_unpacked_is_answered_with_a_failure)
{
    Lh__Request request = LH__REQUEST__INIT;
    request.query = lh_pb_of_bytes(lh_bytes_of_text("\x0a\x7f"));
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REQUEST;
    envelope.request = &request;
    struct lh_client *client;
    struct lh_message *message = NULL;
    assert_ok(lh_client_connect(&site.operator_credentials, &client));
    lh_client_send(client, &envelope);
    assert_ok(lh_client_receive(client, LH_MINUTE_MS, &message));
    assert_fails(lh_error_of_failure(message->envelope->reply->failure), LH_MALFORMED, "Query");
    lh_message_destroy(message);
    lh_client_destroy(client);
}

/// Whether the server refuses this envelope as the first of a connection.
static bool refuses(const struct lh_credentials *credentials, const ProtobufCFieldDescriptor *field)
{
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = (Lh__Envelope__BodyCase)field->id;
    void *member = lh_pb_new(test_arena(), field->descriptor);
    memcpy((char *)&envelope + field->offset, &member, sizeof member);
    if (envelope.body_case == LH__ENVELOPE__BODY_REQUEST)
        envelope.request->query = packed_query(query_of(LH__QUERY__BODY_NODES));
    struct lh_client *client;
    struct lh_message *message = NULL;
    assert_ok(lh_client_connect(credentials, &client));
    lh_client_send(client, &envelope);
    // A Cancel has no answer of its own.
    Lh__Request request = LH__REQUEST__INIT;
    request.query = packed_query(query_of(LH__QUERY__BODY_NODES));
    if (envelope.body_case == LH__ENVELOPE__BODY_CANCEL)
        lh_client_send(client, &(Lh__Envelope){envelope.base, LH__ENVELOPE__BODY_REQUEST,
                                               .request = &request});
    struct lh_error *err = lh_client_receive(client, LH_MINUTE_MS, &message);
    lh_message_destroy(message);
    lh_client_destroy(client);
    return is_denied(err);
}

TEST(each_role_may_open_with_only_its_own_messages)
{
    static const char *const cases[][2] = {{"agent", " hello renew "},
                                           {"viewer", " request cancel renew "},
                                           {"operator", " request cancel renew "}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct lh_credentials credentials = site_join(&site, cases[i][0], "opener");
        for (unsigned j = 0; j < lh__envelope__descriptor.n_fields; j++) {
            const ProtobufCFieldDescriptor *field = &lh__envelope__descriptor.fields[j];
            if (field->id != LH__ENVELOPE__BODY_GOODBYE &&
                refuses(&credentials, field) == is_among(field->name, cases[i][1]))
                fail_msg("the role %s is judged wrongly for %s", cases[i][0], field->name);
        }
    }
}

static Lh__TopReply *top_of(const char *node)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOP);
    query->top->select->node = (char *)node;
    return site_ask(&site, query)->top;
}

TEST(agent_cannot_change_or_end_the_process_of_another_node)
{
    enum { KEY = 7 };
    struct fake_agent victim = fake_agent_start(&site, "victim", NULL);
    struct fake_agent rogue = fake_agent_start(&site, "rogue", NULL);
    Lh__Report *report = report_new();
    report_add_process(report, KEY, 100, "shop");
    uint64_t stack = report_add_stack(report, NULL, 0);
    report_add_snapshot(report, KEY, NULL, snapshot_of(1, stack, 1000));
    fake_agent_report(&victim, report);

    report = report_new();
    report_add_process(report, KEY, 100, "forged");
    LH_PB_SET(report_add_process(report, KEY + 1, 100, "forged"), former_key, KEY);
    report_add_snapshot(report, KEY + 1, NULL, snapshot_of(2, stack, 666));
    report->inventory = &(Lh__Inventory)LH__INVENTORY__INIT;
    report->inventory->time_unix_ms = lh_now_unix_ms();
    assert_null(fake_agent_report(&rogue, report)->refused);

    Lh__Query *query = query_of(LH__QUERY__BODY_PS);
    query->ps->select->node = "victim";
    Lh__PsReply *ps = site_ask(&site, query)->ps;
    assert_int_equal(ps->n_processes, 1);
    assert_string_equal(ps->processes[0]->service, "shop");
    assert_int_equal(ps->processes[0]->state, LH__PROCESS__STATE__RUNNING);
    assert_int_equal(top_of("victim")->live_bytes, 1000);
    fake_agent_stop(&victim);
    fake_agent_stop(&rogue);
}

static void answer_with_failure(struct fake_agent *agent, uint64_t id, const char *words)
{
    Lh__Failure failure = lh_failure_of_error(&(struct lh_error){LH_FAILED, words});
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = id;
    result.failure = &failure;
    fake_agent_answer(agent, &result);
}

TEST(agent_cannot_answer_the_command_of_another_node)
{
    struct fake_agent asked = fake_agent_start(&site, "asked", NULL);
    struct fake_agent rogue = fake_agent_start(&site, "butter-in", NULL);
    struct child cli = cli_start(test_text("%s/operator", site.state),
                                 WORDS("attach", "--node", "asked", "--service", "shop"));
    uint64_t id = fake_agent_expect(&asked, LH__ENVELOPE__BODY_COMMAND)->command->id;
    answer_with_failure(&rogue, id, "forged words");
    fake_agent_report(&rogue, report_new());
    answer_with_failure(&asked, id, "true words");
    assert_int_equal(child_wait(&cli), 1);
    const char *said = test_text("%s%s", child_output(&cli), child_errors(&cli));
    assert_contains(said, "true words");
    assert_lacks(said, "forged");
    fake_agent_stop(&asked);
    fake_agent_stop(&rogue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_query_has_a_rule_that_the_server_holds_each_role_to),
        cmocka_unit_test(query_with_no_rule_is_refused_even_to_an_operator),
        cmocka_unit_test(query_that_cannot_be_unpacked_is_answered_with_a_failure),
        cmocka_unit_test(each_role_may_open_with_only_its_own_messages),
        cmocka_unit_test(agent_cannot_change_or_end_the_process_of_another_node),
        cmocka_unit_test(agent_cannot_answer_the_command_of_another_node),
    };
    site = site_start();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
