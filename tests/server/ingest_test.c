#include <signal.h>

#include "server/store/database/database.h"
#include "server/store/retention.h"
#include "tests/server/site.h"

enum { KEY = 11, OTHER_KEY = 12, PID = 100, OTHER_PID = 200 };

static struct site site;
static struct fake_agent agent;
static uint64_t stack;
static struct lh_snapshot *first;

/// One process, with one stored snapshot of 1,000 bytes.
static int set_up(LH_UNUSED void **state)
{
    site = site_start();
    agent = fake_agent_start(&site, "node-1", NULL);
    Lh__Report *report = report_new();
    report_add_process(report, KEY, PID, "shop");
    stack = report_add_stack(report, NULL, 0);
    first = snapshot_of(1, stack, 1000);
    report_add_snapshot(report, KEY, NULL, first);
    Lh__Ack *ack = fake_agent_report(&agent, report);
    return ack->refused || ack->n_restart_processes || ack->n_missing_stacks;
}

static int tear_down(LH_UNUSED void **state)
{
    fake_agent_stop(&agent);
    site_stop(&site);
    return 0;
}

static int64_t live_bytes(int64_t pid)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOP);
    LH_PB_SET(query->top->select, pid, pid);
    return site_ask(&site, query)->top->live_bytes;
}

static size_t stored_snapshots(void)
{
    ProtobufCBinaryData lines =
        site_ask(&site, query_of(LH__QUERY__BODY_EXPORT_FILE))->export_file->contents;
    size_t count = 0;
    for (size_t i = 0; i < lines.len; i++)
        count += lines.data[i] == '\n';
    return count;
}

static Lh__PsReply *all_processes(void)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_PS);
    query->ps->all = true;
    return site_ask(&site, query)->ps;
}

static Lh__Ack *send_snapshot(const struct lh_snapshot *base, const struct lh_snapshot *snapshot)
{
    Lh__Report *report = report_new();
    report_add_snapshot(report, KEY, base, snapshot);
    return fake_agent_report(&agent, report);
}

TEST(report_resent_after_lost_ack_is_stored_once)
{
    struct lh_snapshot *second = snapshot_of(2, stack, 2000);
    send_snapshot(first, second);
    fake_agent_connect(&agent);
    assert_int_equal(send_snapshot(NULL, first)->n_restart_processes, 0);
    assert_int_equal(send_snapshot(first, second)->n_restart_processes, 0);
    assert_int_equal(stored_snapshots(), 2);
    assert_int_equal(live_bytes(PID), 2000);
}

TEST(acknowledged_reports_survive_a_kill_and_deltas_resume)
{
    struct lh_snapshot *base = first;
    int rounds = test_rounds(3, 200);
    for (int round = 2; round < 2 + rounds; round++) {
        struct lh_snapshot *next = snapshot_of(round, stack, 1000 * round);
        assert_int_equal(send_snapshot(base, next)->n_restart_processes, 0);
        site_restart(&site, SIGKILL);
        assert_int_equal(live_bytes(PID), 1000 * round);
        fake_agent_connect(&agent);
        base = next;
    }
    assert_int_equal(stored_snapshots(), 1 + rounds);
}

TEST(delta_against_an_unknown_base_costs_only_its_process_a_keyframe)
{
    Lh__Report *report = report_new();
    report_add_snapshot(report, KEY, snapshot_of(5, stack, 7), snapshot_of(6, stack, 8));
    report_add_process(report, OTHER_KEY, OTHER_PID, "shop");
    report_add_snapshot(report, OTHER_KEY, NULL, snapshot_of(6, stack, 4000));
    Lh__Ack *ack = fake_agent_report(&agent, report);
    assert_int_equal(ack->n_restart_processes, 1);
    assert_int_equal(ack->restart_processes[0], KEY);
    assert_contains(child_errors(&site.server), "a delta against an unknown base");
    assert_int_equal(live_bytes(PID), 1000);
    assert_int_equal(live_bytes(OTHER_PID), 4000);

    send_snapshot(NULL, snapshot_of(7, stack, 9000));
    assert_int_equal(live_bytes(PID), 9000);
}

TEST(garbage_in_place_of_a_snapshot_is_not_stored)
{
    Lh__Report *report = report_new();
    report_add_snapshot(report, KEY, NULL, first);
    report->snapshots[0]->body = lh_pb_of_bytes(lh_bytes_of_text("\xff\xff not a snapshot"));
    assert_int_equal(fake_agent_report(&agent, report)->n_restart_processes, 1);
    assert_int_equal(stored_snapshots(), 1);
}

TEST(malformed_frame_costs_only_its_connection_and_is_logged)
{
    struct fake_agent faulty = fake_agent_start(&site, "node-2", NULL);
    // A Report with none of its required fields, which can be packed only as an unknown field.
    ProtobufCMessageUnknownField report = {LH__ENVELOPE__BODY_REPORT,
                                           PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 1, &(uint8_t){0}};
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.base.n_unknown_fields = 1;
    envelope.base.unknown_fields = &report;
    lh_client_send(faulty.client, &envelope);
    struct lh_message *reply;
    assert_fails(lh_client_receive(faulty.client, LH_MINUTE_MS, &reply), LH_MALFORMED, "bad frame");
    fake_agent_stop(&faulty);
    wait_until(strstr(child_errors(&site.server), "closed the connection of node-2: bad frame"));

    assert_int_equal(send_snapshot(first, snapshot_of(2, stack, 2000))->n_restart_processes, 0);
    assert_int_equal(stored_snapshots(), 2);
}

TEST(snapshot_of_an_unknown_process_asks_for_its_description)
{
    Lh__Report *report = report_new();
    report_add_snapshot(report, OTHER_KEY, NULL, first);
    Lh__Ack *ack = fake_agent_report(&agent, report);
    assert_int_equal(ack->n_restart_processes, 1);
    assert_int_equal(ack->restart_processes[0], OTHER_KEY);
}

TEST(stack_that_the_server_lacks_is_asked_for_and_its_bytes_still_count)
{
    uint64_t unsent = report_add_stack(NULL, &(struct lh_module){"abcdef0123", "/bin/x"}, 16);
    Lh__Ack *ack = send_snapshot(first, snapshot_of(2, unsent, 5000));
    assert_int_equal(ack->n_missing_stacks, 1);
    assert_int_equal(ack->missing_stacks[0], unsent);
    assert_int_equal(live_bytes(PID), 5000);
}

/// Runs the script, if any, behind the server's back. Gives retention's clock, or 0 if it has none.
static int64_t tamper(const char *script)
{
    struct store *store = NULL;
    struct transaction tx;
    int64_t clock_unix_ms = 0;
    assert_ok(store_open(site.database, &store));
    assert_ok(store_begin_write(store, &tx));
    if (script)
        assert_ok(database_script(tx.database, script));
    assert_ok(store_read_retention_clock(&tx, &clock_unix_ms));
    assert_ok(transaction_commit(&tx));
    store_close(store);
    return clock_unix_ms;
}

TEST(stack_that_was_rolled_back_is_asked_for)
{
    tamper("CREATE UNIQUE INDEX no_two_alike ON gauge (private_bytes)");
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPORT;
    Lh__Report *doomed = envelope.report = report_new();
    uint64_t lost = report_add_stack(doomed, &(struct lh_module){"abcdef0123", "/bin/x"}, 16);
    report_add_process(doomed, OTHER_KEY, OTHER_PID, "shop");
    report_add_size(doomed, KEY, 1000, 7);
    report_add_size(doomed, OTHER_KEY, 1000, 7);
    lh_client_send(agent.client, &envelope);
    struct lh_message *reply;
    assert_fails(lh_client_receive(agent.client, LH_MINUTE_MS, &reply), LH_UNAVAILABLE,
                 "cannot store reports");
    fake_agent_connect(&agent);
    assert_int_equal(send_snapshot(first, snapshot_of(2, lost, 5000))->n_missing_stacks, 1);
}

TEST(stack_that_retention_has_had_time_to_collect_is_asked_for)
{
    wait_until(tamper(NULL));
    tamper("DELETE FROM stack;"
           "UPDATE retention SET turn = turn + 1, clock_ms = clock_ms + 3600000");
    assert_int_equal(send_snapshot(NULL, snapshot_of(2, stack, 5000))->n_missing_stacks, 1);
}

TEST(report_with_a_bad_field_is_refused_whole_and_the_link_goes_on)
{
    Lh__Report *report = report_new();
    report_add_snapshot(report, KEY, first, snapshot_of(2, stack, 2000));
    report_add_process(report, OTHER_KEY, OTHER_PID, "shop")->started_unix_ms = -5;
    Lh__Ack *ack = fake_agent_report(&agent, report);
    assert_non_null(ack->refused);
    assert_contains(ack->refused->message, "process 200: its start is -5");
    assert_int_equal(live_bytes(PID), 1000);
    assert_null(send_snapshot(first, snapshot_of(3, stack, 3000))->refused);
    assert_int_equal(live_bytes(PID), 3000);
}

TEST(names_stay_text)
{
    Lh__Report *report = report_new();
    report_add_process(report, OTHER_KEY, OTHER_PID, "'; DROP TABLE process; --\x1b[2J");
    fake_agent_report(&agent, report);
    Lh__PsReply *list = all_processes();
    assert_int_equal(list->n_processes, 2);
    assert_string_equal(list->processes[0]->service, "'; DROP TABLE process; --?[2J");
}

TEST(node_cannot_write_to_the_process_of_another)
{
    struct fake_agent other = fake_agent_start(&site, "node-2", NULL);
    Lh__Report *report = report_new();
    report_add_snapshot(report, KEY, first, snapshot_of(2, stack, 666));
    assert_int_equal(fake_agent_report(&other, report)->n_restart_processes, 1);
    assert_int_equal(live_bytes(PID), 1000);
    fake_agent_stop(&other);
}

static void send_inventory(bool has_process)
{
    Lh__Inventory inventory = LH__INVENTORY__INIT;
    inventory.n_processes = has_process;
    inventory.processes = &(uint64_t){KEY};
    Lh__Report *report = report_new();
    report->inventory = &inventory;
    fake_agent_report(&agent, report);
}

TEST(process_missing_from_an_inventory_has_ended_until_it_is_listed_again)
{
    send_inventory(false);
    assert_int_equal(all_processes()->processes[0]->state, LH__PROCESS__STATE__EXITED);
    send_inventory(true);
    assert_int_equal(all_processes()->processes[0]->state, LH__PROCESS__STATE__RUNNING);
}

TEST(reported_end_is_not_undone_by_an_older_report)
{
    Lh__Report *ending = report_new(), *older = report_new();
    Lh__ProcessReport *process = report_add_process(ending, KEY, PID, "shop");
    LH_PB_SET(process, ended_unix_ms, first->time_unix_ms);
    report_add_process(older, KEY, PID, "shop");
    fake_agent_report(&agent, ending);
    fake_agent_report(&agent, older);
    send_inventory(true);
    assert_int_equal(all_processes()->processes[0]->state, LH__PROCESS__STATE__EXITED);
    assert_int_equal(live_bytes(PID), 1000);
}

#define WITH_PROCESS(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PROCESS(report_resent_after_lost_ack_is_stored_once),
        WITH_PROCESS(acknowledged_reports_survive_a_kill_and_deltas_resume),
        WITH_PROCESS(delta_against_an_unknown_base_costs_only_its_process_a_keyframe),
        WITH_PROCESS(garbage_in_place_of_a_snapshot_is_not_stored),
        WITH_PROCESS(malformed_frame_costs_only_its_connection_and_is_logged),
        WITH_PROCESS(snapshot_of_an_unknown_process_asks_for_its_description),
        WITH_PROCESS(stack_that_the_server_lacks_is_asked_for_and_its_bytes_still_count),
        WITH_PROCESS(stack_that_was_rolled_back_is_asked_for),
        WITH_PROCESS(stack_that_retention_has_had_time_to_collect_is_asked_for),
        WITH_PROCESS(report_with_a_bad_field_is_refused_whole_and_the_link_goes_on),
        WITH_PROCESS(names_stay_text),
        WITH_PROCESS(node_cannot_write_to_the_process_of_another),
        WITH_PROCESS(process_missing_from_an_inventory_has_ended_until_it_is_listed_again),
        WITH_PROCESS(reported_end_is_not_undone_by_an_older_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
