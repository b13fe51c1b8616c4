// The wire's Cancel, against queries that wait for an agent.
#include "tests/server/site.h"

enum { CANCELLED_ID = 7, OTHER_ID = 8 };

static struct site site;
static struct fake_agent agent;

static void send_request(struct lh_client *client, uint64_t id, const Lh__Query *query)
{
    Lh__Request request = LH__REQUEST__INIT;
    request.id = id;
    request.query = packed_query(query);
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REQUEST;
    envelope.request = &request;
    lh_client_send(client, &envelope);
}

static void send_cancel(struct lh_client *client, uint64_t id)
{
    Lh__Cancel cancel = LH__CANCEL__INIT;
    cancel.id = id;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_CANCEL;
    envelope.cancel = &cancel;
    lh_client_send(client, &envelope);
}

/// The next reply must end this request. Gives its failure, if any.
static struct lh_error *await_end(struct lh_client *client, uint64_t id)
{
    struct lh_message *message = NULL;
    assert_ok(lh_client_receive(client, LH_MINUTE_MS, &message));
    const Lh__Reply *reply = message->envelope->reply;
    assert_int_equal(reply->id, id);
    assert_true(reply->last);
    struct lh_error *err = reply->failure ? lh_error_of_failure(reply->failure) : NULL;
    lh_message_destroy(message);
    return err;
}

/// Gives the id of the command that the query then waits on.
static uint64_t begin_waiting(struct lh_client *client, uint64_t id, const Lh__Query *query)
{
    send_request(client, id, query);
    return fake_agent_expect(&agent, LH__ENVELOPE__BODY_COMMAND)->command->id;
}

static void answer_emptily(uint64_t command)
{
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command;
    fake_agent_answer(&agent, &result);
}

TEST(cancel_ends_the_wait_for_an_agent)
{
    Lh__Query *counters = query_of(LH__QUERY__BODY_COUNTERS);
    LH_PB_SET(counters->counters, now, true);
    Lh__Query *plan = query_of(LH__QUERY__BODY_DUMP_PLAN);
    LH_PB_SET(plan->dump_plan->select, pid, 812);
    plan->dump_plan->max_pause_ms = LH_SECOND_MS;
    const Lh__Query *queries[] = {query_of(LH__QUERY__BODY_SNAPSHOT), counters, plan,
                                  query_of(LH__QUERY__BODY_DUMP_LIST)};
    struct lh_client *client;
    assert_ok(lh_client_connect(&site.operator_credentials, &client));
    for (size_t i = 0; i < LH_COUNT(queries); i++) {
        uint64_t command = begin_waiting(client, CANCELLED_ID, queries[i]);
        send_cancel(client, CANCELLED_ID);
        assert_fails(await_end(client, CANCELLED_ID), LH_FAILED, "cancelled");
        answer_emptily(command); // too late, which does no harm
    }
    lh_client_destroy(client);
}

TEST(cancel_spares_other_ids_and_the_same_id_on_another_connection)
{
    const Lh__Query *query = query_of(LH__QUERY__BODY_DUMP_LIST);
    struct lh_client *client, *neighbour;
    assert_ok(lh_client_connect(&site.operator_credentials, &client));
    assert_ok(lh_client_connect(&site.operator_credentials, &neighbour));
    uint64_t neighbours = begin_waiting(neighbour, CANCELLED_ID, query);
    uint64_t others = begin_waiting(client, OTHER_ID, query);
    begin_waiting(client, CANCELLED_ID, query);
    send_cancel(client, CANCELLED_ID);
    assert_fails(await_end(client, CANCELLED_ID), LH_FAILED, "cancelled");
    answer_emptily(others);
    assert_ok(await_end(client, OTHER_ID));
    answer_emptily(neighbours);
    assert_ok(await_end(neighbour, CANCELLED_ID));
    lh_client_destroy(client);
    lh_client_destroy(neighbour);
}

static int start_site(LH_UNUSED void **state)
{
    site = site_start();
    agent = fake_agent_start(&site, "mute", NULL);
    Lh__Report *report = report_new();
    report_add_process(report, 1, 812, "shop");
    fake_agent_report(&agent, report);
    return 0;
}

static int stop_site(LH_UNUSED void **state)
{
    fake_agent_stop(&agent);
    site_stop(&site);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cancel_ends_the_wait_for_an_agent),
        cmocka_unit_test(cancel_spares_other_ids_and_the_same_id_on_another_connection),
    };
    return cmocka_run_group_tests(tests, start_site, stop_site);
}
