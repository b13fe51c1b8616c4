// Hunts on a real server, whose agents are models that answer only when the test lets them.
#include <signal.h>

#include "server/store/database/database.h"
#include "tests/server/hunts/model_node.h"
#include "tests/server/site.h"

enum { NODES = 2, HUNT_RATE = 64 << 10, SPARSE = 512 << 10, POLL_MS = 5 };

static struct site site;
static struct fake_agent agents[NODES];
static struct model_node nodes[NODES];
static Lh__Command__BodyCase withheld; // obeyed, but not answered
static int commands_withheld;

static void report_process(size_t node, const struct model_process *process)
{
    Lh__Report *report = report_new();
    Lh__ProcessReport *told =
        report_add_process(report, (uint64_t)process->id, process->pid, process->service);
    told->has_ended_unix_ms = process->ended_unix_ms != 0;
    told->ended_unix_ms = process->ended_unix_ms;
    told->exit_reason = (char *)process->exit_reason;
    // Not fake_agent_report, which would turn away a command that comes before the Ack.
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPORT;
    envelope.report = report;
    report->sequence = ++agents[node].sequence;
    lh_client_send(agents[node].client, &envelope);
}

/// Always true, for use in a condition that is waited for.
static bool serve(void)
{
    for (size_t i = 0; i < NODES; i++) {
        struct lh_message *message = NULL;
        if (agents[i].client)
            lh_error_free(lh_client_receive(agents[i].client, POLL_MS, &message));
        if (message && message->envelope->body_case == LH__ENVELOPE__BODY_COMMAND) {
            const Lh__Command *command = message->envelope->command;
            Lh__CommandResult *result =
                model_obey(&nodes[i], command, 0, lh_now_unix_ms(), test_arena());
            if (command->body_case == withheld)
                commands_withheld++;
            else
                fake_agent_answer(&agents[i], result);
        }
        lh_message_destroy(message);
    }
    return true;
}

static struct model_process *run(size_t node, const char *service)
{
    struct model_process *process = model_start(&nodes[node], service, 0, lh_now_unix_ms());
    report_process(node, process);
    Lh__Query *ps = query_of(LH__QUERY__BODY_PS);
    LH_PB_SET(ps->ps->select, pid, process->pid);
    wait_until(serve() && site_ask(&site, ps)->ps->n_processes);
    return process;
}

static int set_up(LH_UNUSED void **state)
{
    site = site_start();
    for (size_t i = 0; i < NODES; i++)
        agents[i] = fake_agent_start(&site, nodes[i].name = test_text("web-%zu", i), NULL);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    for (size_t i = 0; i < NODES; i++)
        fake_agent_stop(&agents[i]);
    site_stop(&site);
    return 0;
}

static Lh__Query *start_query(const char *service)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_HUNT_START);
    query->hunt_start->select->service = (char *)service;
    LH_PB_SET(query->hunt_start, every_ms, 100);
    return query;
}

static char *start(const char *service)
{
    return site_ask(&site, start_query(service))->hunt_start->id;
}

static Lh__HuntReport *report_of(char *id)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_HUNT_REPORT);
    query->hunt_report->id = id;
    return site_ask(&site, query)->hunt_report;
}

static void stop(char *id)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_HUNT_STOP);
    query->hunt_stop->id = id;
    assert_false(site_ask(&site, query)->hunt_stop->was_over);
}

static Lh__HuntReport *await_end(char *id, Lh__Hunt__Ending ending)
{
    wait_until(serve() && report_of(id)->hunt->state == LH__HUNT__STATE__ENDED);
    assert_int_equal(report_of(id)->hunt->ending, ending);
    return report_of(id);
}

static struct lh_error *try_asking(const Lh__Query *query)
{
    return lh_client_ask(site.operator_client, test_arena(), query, &(Lh__Answer *){NULL});
}

static void await_withheld(Lh__Command__BodyCase member)
{
    withheld = member;
    commands_withheld = 0;
    wait_until(serve() && commands_withheld);
    withheld = LH__COMMAND__BODY__NOT_SET;
}

static void restart(int signal_number)
{
    site_restart(&site, signal_number);
    for (size_t i = 0; i < NODES; i++)
        fake_agent_connect(&agents[i]);
}

static int64_t count_events(const char *key)
{
    struct database *database = NULL;
    int64_t count = 0;
    assert_ok(database_open(site.database, false, &database));
    assert_ok(database_number(database, "SELECT count(*) FROM event WHERE name = $1",
                              SQL_VALUES(sql_text(key)), &count));
    database_close(database);
    return count;
}

TEST(a_kill_between_an_order_and_its_answer_loses_nothing)
{
    assert_fails(try_asking(query_of(LH__QUERY__BODY_HUNT_REPORT)), LH_NOT_FOUND, "no hunt yet");
    struct model_process *first = run(0, "shop"), *second = run(1, "shop");
    model_set_rate(first, SPARSE, 0);
    char *id = start("shop");
    await_withheld(LH__COMMAND__BODY_ATTACH);
    assert_int_equal(first->order.sample_bytes, HUNT_RATE);
    restart(SIGKILL);
    wait_until(serve() && second->order.sample_bytes == HUNT_RATE && report_of(id)->hunt->rounds);
    const struct model_process *child = model_fork(&nodes[1], second, lh_now_unix_ms());
    stop(id);
    await_withheld(LH__COMMAND__BODY_DETACH);
    restart(SIGKILL);
    const Lh__HuntReport *report = await_end(id, LH__HUNT__ENDING__STOPPED);
    assert_int_equal(report->n_processes, 3);
    for (size_t i = 0; i < report->n_processes; i++)
        assert_int_equal(report->processes[i]->state, LH__HUNT_PROCESS__STATE__PUT_BACK);
    assert_int_equal(first->order.sample_bytes, SPARSE);
    assert_int_equal(first->order.deadline_unix_ms, 0);
    assert_int_equal(second->order.sample_bytes + child->order.sample_bytes, 0);
    restart(SIGKILL);
    assert_string_equal(report_of(id)->hunt->summary, report->hunt->summary);
    assert_int_equal(count_events(test_text("hunt/%s/ended", id)), 1);
}

TEST(the_server_stops_while_a_node_keeps_it_waiting)
{
    const struct model_process *process = run(0, "slow");
    char *id = start("slow");
    await_withheld(LH__COMMAND__BODY_ATTACH);
    stop(id);
    restart(SIGTERM);
    await_end(id, LH__HUNT__ENDING__STOPPED);
    assert_int_equal(process->order.sample_bytes, 0);
}

TEST(a_node_that_keeps_one_hunt_waiting_does_not_hold_up_another)
{
    run(0, "stuck");
    const struct model_process *process = run(1, "brisk");
    char *stuck = start("stuck");
    await_withheld(LH__COMMAND__BODY_ATTACH);
    char *brisk = start("brisk");
    wait_until(serve() && process->order.sample_bytes == HUNT_RATE);
    stop(brisk);
    await_end(brisk, LH__HUNT__ENDING__STOPPED);
    assert_int_equal(report_of(stuck)->processes[0]->state, LH__HUNT_PROCESS__STATE__CHANGING);
    assert_int_equal(report_of(stuck)->n_missing, 0);
    stop(stuck);
    fake_agent_stop(&agents[0]);
    fake_agent_connect(&agents[0]);
    await_end(stuck, LH__HUNT__ENDING__STOPPED);
}

TEST(a_crash_halts_the_hunt_and_the_log_says_so)
{
    struct model_process *first = run(0, "mail"), *second = run(1, "mail");
    char *id = start("mail");
    wait_until(serve() && second->order.sample_bytes == HUNT_RATE);
    model_end(first, "killed by SIGSEGV", lh_now_unix_ms());
    report_process(0, first);
    assert_contains(await_end(id, LH__HUNT__ENDING__HALTED)->hunt->summary, "SIGSEGV");
    assert_int_equal(second->order.sample_bytes, 0);
    Lh__Query *watch = query_of(LH__QUERY__BODY_HUNT_WATCH);
    const Lh__HuntWatchReply *log = site_ask(&site, watch)->hunt_watch;
    assert_string_equal(log->id, id);
    assert_contains(log->progress[1]->text, "Attached to pid");
    watch->hunt_watch->after = (int64_t)log->n_progress - 1;
    assert_int_equal(site_ask(&site, watch)->hunt_watch->n_progress, 1);
}

TEST(a_node_that_is_away_is_missing_and_is_put_back_on_its_return)
{
    run(0, "chat");
    const struct model_process *away = run(1, "chat");
    char *id = start("chat");
    wait_until(serve() && report_of(id)->hunt->nodes_sampled == 2);
    fake_agent_stop(&agents[1]);
    stop(id);
    wait_until(serve() && report_of(id)->hunt->processes_to_put_back == 1 &&
               report_of(id)->n_missing);
    assert_string_equal(report_of(id)->missing[0]->node, "web-1");
    fake_agent_connect(&agents[1]);
    wait_until(serve() && !away->order.sample_bytes);
    await_end(id, LH__HUNT__ENDING__STOPPED);
}

TEST(hunts_are_capped_and_a_repeated_start_is_harmless)
{
    static const char *const services[] = {"a", "b", "c", "d", "e"};
    char *ids[4];
    for (size_t i = 0; i < LH_COUNT(services); i++)
        run(0, services[i]);
    Lh__Query *keyed = start_query("a");
    keyed->hunt_start->key = "trigger/1";
    ids[0] = site_ask(&site, keyed)->hunt_start->id;
    assert_fails(try_asking(start_query("a")), LH_LIMIT, "is on this already");
    for (size_t i = 1; i < LH_COUNT(ids); i++)
        ids[i] = start(services[i]);
    assert_fails(try_asking(start_query("e")), LH_LIMIT, "4 hunts are under way");
    assert_true(site_ask(&site, keyed)->hunt_start->was_repeat);
    assert_fails(try_asking(query_of(LH__QUERY__BODY_HUNT_STOP)), LH_USAGE, "name one");
    Lh__Query *list = query_of(LH__QUERY__BODY_HUNT_LIST);
    list->hunt_list->limit = 4;
    const Lh__HuntListReply *listed = site_ask(&site, list)->hunt_list;
    assert_true(listed->truncated);
    assert_string_equal(listed->hunts[3]->id, ids[0]);
    for (size_t i = 0; i < LH_COUNT(ids); i++)
        stop(ids[i]);
    for (size_t i = 0; i < LH_COUNT(ids); i++)
        await_end(ids[i], LH__HUNT__ENDING__STOPPED);
}

TEST(bad_input_is_refused_with_what_exists)
{
    for (size_t i = 0; i < NODES; i++)
        fake_agent_stop(&agents[i]);
    assert_fails(try_asking(start_query("shpo")), LH_NOT_FOUND, "did you mean 'shop'?");
    assert_fails(try_asking(start_query("shop\n")), LH_USAGE, "--service must be printable");
    Lh__Query *query = start_query("shop");
    query->hunt_start->select->node = "web-9";
    assert_fails(try_asking(query), LH_NOT_FOUND, "The nodes are: web-0, web-1.");
    query->hunt_start->select->labels = (char *[]){"tier=db"};
    query->hunt_start->select->n_labels = 1;
    assert_fails(try_asking(query), LH_NOT_FOUND, "The labels are: none.");
    LH_PB_SET(query->hunt_start, for_ms, 10);
    assert_fails(try_asking(query), LH_USAGE, "--for must be");
    LH_PB_SET(query->hunt_start, share_of_nodes, 1.5);
    assert_fails(try_asking(query), LH_USAGE, "at most 100%");
    query = query_of(LH__QUERY__BODY_HUNT_REPORT);
    query->hunt_report->id = "seven";
    assert_fails(try_asking(query), LH_NOT_FOUND, "there is no hunt 'seven'");
}

TEST(a_viewer_reads_but_neither_starts_nor_stops)
{
    struct lh_credentials credentials = site_join(&site, "viewer", "vic");
    struct lh_client *viewer = NULL;
    Lh__Answer *answer = NULL;
    assert_ok(lh_client_connect(&credentials, &viewer));
    assert_ok(lh_client_ask(viewer, test_arena(), query_of(LH__QUERY__BODY_HUNT_REPORT), &answer));
    assert_fails(lh_client_ask(viewer, test_arena(), start_query("shop"), &answer), LH_DENIED,
                 "operator");
    assert_fails(lh_client_ask(viewer, test_arena(), query_of(LH__QUERY__BODY_HUNT_STOP), &answer),
                 LH_DENIED, "operator");
    lh_client_destroy(viewer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_between_an_order_and_its_answer_loses_nothing),
        cmocka_unit_test(the_server_stops_while_a_node_keeps_it_waiting),
        cmocka_unit_test(a_node_that_keeps_one_hunt_waiting_does_not_hold_up_another),
        cmocka_unit_test(a_crash_halts_the_hunt_and_the_log_says_so),
        cmocka_unit_test(a_node_that_is_away_is_missing_and_is_put_back_on_its_return),
        cmocka_unit_test(hunts_are_capped_and_a_repeated_start_is_harmless),
        cmocka_unit_test(bad_input_is_refused_with_what_exists),
        cmocka_unit_test(a_viewer_reads_but_neither_starts_nor_stops),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
