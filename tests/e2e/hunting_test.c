// From a service that grows to its leaking line, on real fleets whose processes have no probe.
// A verdict takes 16 s, so two fleets hunt at once: one is told the service, and one is not and
// loses its server on the way.
#include <signal.h>

#include "tests/cli/capture.h"
#include "tests/support/http_receiver.h"
#include "tests/support/real_fleet.h"

enum { MOST_NODES = 6 };

// The agents keep their usual interval of a minute, so a hunt has only what it asks for.
#define OPEN "--allow-attach"
#define CLOSED ""

struct site {
    struct real_fleet fleet;
    struct real_node nodes[MOST_NODES];
    struct child kiosks[MOST_NODES];
    size_t count;
    struct child hunt;
};

static struct site named, unnamed;
static struct child bystander;
static struct http_receiver *receiver;

static struct child start_kiosk(const struct real_node *node, const char *service, const char *mode)
{
    struct child kiosk =
        real_node_run(node, service, WORDS(test_built("tests/kiosk_subject"), mode));
    wait_until(*child_output(&kiosk));
    return kiosk;
}

static void add_node(struct site *site, const char *options, const char *mode)
{
    size_t i = site->count++;
    site->nodes[i] = real_node_join(&site->fleet, test_text("node-%zu", i + 1), options);
    site->kiosks[i] = start_kiosk(&site->nodes[i], "checkout", mode);
}

static void await_mode(const struct site *site, const struct child *kiosk, const char *mode)
{
    cli_await_process(site->fleet.home, kiosk->pid, "mode", mode);
}

static int set_up(LH_UNUSED void **state)
{
    unnamed.fleet = real_fleet_start(NULL);
    for (int i = 0; i < 3; i++)
        add_node(&unnamed, OPEN, "leak");
    bystander = start_kiosk(&unnamed.nodes[0], "catalog", "healthy");
    named.fleet = real_fleet_start(NULL);
    for (int i = 0; i < 4; i++)
        add_node(&named, OPEN, "leak");
    add_node(&named, OPEN, "healthy");
    add_node(&named, CLOSED, "leak");
    receiver = http_receiver_start();
    cli_ask(named.fleet.home, WORDS("notify", "add", "desk", "--webhook",
                                    http_receiver_url(receiver), "--service", "checkout"));
    named.hunt =
        cli_start(named.fleet.home, WORDS("hunt", "start", "--service", "checkout", "--nodes",
                                          "100%", "--for", "5m", "--every", "1s", "--wait"));
    // It reads counters nine times before it samples, so its pace sets the test's length.
    unnamed.hunt = cli_start(unnamed.fleet.home, WORDS("hunt", "start", "--for", "5m", "--every",
                                                       "500ms", "--wait", "--json"));
    return 0;
}

static void await_end(struct site *site)
{
    if (child_wait(&site->hunt) != 0)
        fail_msg("it exited with %d: %s%s", site->hunt.status, child_errors(&site->hunt),
                 child_output(&site->hunt));
}

static json_t *first_report(const struct site *site)
{
    json_t *hunts = cli_at(cli_ask(site->fleet.home, WORDS("hunt", "list")), "hunts");
    const char *id = cli_text(json_array_get(hunts, json_array_size(hunts) - 1), "id");
    return cli_ask(site->fleet.home, WORDS("hunt", "report", id));
}

static json_t *blamed_frame(json_t *finding)
{
    return json_array_get(cli_at(finding, "frames"),
                          (size_t)json_integer_value(cli_at(finding, "blame")));
}

static void assert_names_the_leak_alone(json_t *report)
{
    if (strcmp(cli_text(report, "hunt.ending"), "firm") != 0)
        fail_msg("it did not end early: %s", json_dumps(report, JSON_INDENT(1)));
    assert_string_equal(cli_text(report, "findings.0.verdict"), "leak");
    assert_string_equal(cli_text(report, "findings.0.service"), "checkout");
    assert_string_not_equal(cli_text(report, "findings.1.verdict"), "leak");
    json_t *frame = blamed_frame(cli_at(report, "findings.0"));
    assert_string_equal(cli_text(frame, "function"), "print_receipt");
    const char *line = test_text("%dp", (int)json_integer_value(cli_at(frame, "line")));
    struct child sed =
        child_run(WORDS("sed", "-n", line, cli_text(frame, "file")), (struct child_options){0});
    assert_contains(child_output(&sed), "the leaking line");
}

static void assert_left_unsampled(struct site *site)
{
    for (size_t i = 0; i < site->count; i++) {
        await_mode(site, &site->kiosks[i], "off");
        assert_false(child_has_ended(&site->kiosks[i]));
    }
}

static json_t *process_on(json_t *report, const char *node)
{
    json_t *processes = cli_at(report, "processes");
    for (size_t i = 0; i < json_array_size(processes); i++)
        if (strcmp(cli_text(json_array_get(processes, i), "node"), node) == 0)
            return json_array_get(processes, i);
    return NULL;
}

TEST(ctrl_c_leaves_the_hunt_running_and_says_how_to_stop_it)
{
    await_mode(&named, &named.kiosks[0], "sampled");
    struct child watch = cli_start(named.fleet.home, WORDS("hunt", "watch"));
    wait_until(strstr(child_output(&watch), "node-1"));
    // A shell that runs tests in the background has them ignore SIGINT, which SIGTERM stands for.
    assert_int_equal(child_stop(&watch, SIGTERM), 128 + SIGTERM);
    json_t *hunt = cli_at(cli_ask(named.fleet.home, WORDS("hunt", "list")), "hunts.0");
    assert_contains(child_errors(&watch),
                    test_text("leakhound hunt stop %s", cli_text(hunt, "id")));
    assert_string_not_equal(cli_text(hunt, "ending"), "stopped");
}

TEST(a_watcher_waits_for_a_server_that_was_killed_in_mid_hunt)
{
    await_mode(&unnamed, &unnamed.kiosks[0], "sampled");
    child_stop(&unnamed.fleet.server, SIGKILL);
    wait_until(strstr(child_errors(&unnamed.hunt), "The server is away"));
    real_fleet_restart(&unnamed.fleet);
    wait_until(strstr(child_errors(&unnamed.hunt), "The server is back"));
}

TEST(one_command_names_the_leaking_line_and_not_the_cache)
{
    await_end(&named);
    const char *text = child_output(&named.hunt);
    assert_names_the_leak_alone(first_report(&named));
    assert_contains(text, "\nLEAK ");
    json_t *raised = cli_ask(named.fleet.home, WORDS("audit", "--action", "hunt raise"));
    assert_contains(cli_text(raised, "entries.0.details"), " pid=");
    assert_contains(text, "kiosk_subject.c:");
    assert_fits_the_screen(child_errors(&named.hunt));
    assert_left_unsampled(&named);
}

TEST(a_node_whose_policy_refuses_is_reported_and_the_others_are_put_back)
{
    json_t *report = first_report(&named);
    assert_string_equal(cli_text(process_on(report, "node-6"), "state"), "refused");
    assert_contains(cli_text(process_on(report, "node-6"), "reason"), "allow-attach");
    assert_contains(child_errors(&named.hunt), "! node-6:");
    assert_lacks(json_dumps(report, 0), "leakhound attach");
    for (size_t i = 0; i + 1 < named.count; i++)
        assert_string_equal(cli_text(process_on(report, named.nodes[i].name), "state"), "put_back");
}

TEST(a_webhook_hears_of_the_end_and_the_line)
{
    json_t *told = cli_parse(http_receiver_await_words(receiver, "hunt_ended").body);
    assert_contains(cli_text(told, "title"), "Found a leak in print_receipt (kiosk_subject.c:");
    assert_names_the_leak_alone(cli_at(told, "details"));
}

TEST(the_next_command_of_the_report_shows_the_evidence)
{
    const char *id = cli_text(first_report(&named), "findings.0.id");
    assert_contains(child_output(&named.hunt), test_text("next: leakhound show %s\n", id));
    json_t *finding = cli_at(cli_ask(named.fleet.home, WORDS("show", id)), "finding");
    assert_string_equal(cli_text(blamed_frame(finding), "function"), "print_receipt");
    assert_string_equal(cli_text(finding, "verdict"), "leak");
}

TEST(with_no_service_named_it_finds_the_one_that_leaks_and_outlives_its_server)
{
    await_end(&unnamed);
    json_t *report = cli_parse(child_output(&unnamed.hunt));
    assert_string_equal(cli_text(report, "hunt.service"), "checkout");
    assert_names_the_leak_alone(report);
    assert_left_unsampled(&unnamed);
    cli_await_process(unnamed.fleet.home, bystander.pid, "gap", "no_probe");
}

TEST(a_hunt_that_is_stopped_puts_its_processes_back)
{
    const char *home = named.fleet.home;
    struct child kiosk = start_kiosk(&named.nodes[0], "search", "healthy");
    const char *id = cli_text(
        cli_ask(home, WORDS("hunt", "start", "--service", "search", "--every", "1s")), "id");
    await_mode(&named, &kiosk, "sampled");
    json_t *stopped = cli_ask(home, WORDS("hunt", "stop", id));
    assert_true(json_is_false(cli_at(stopped, "was_over")));
    assert_string_equal(cli_text(cli_ask(home, WORDS("hunt", "watch", id)), "hunt.ending"),
                        "stopped");
    await_mode(&named, &kiosk, "off");
}

TEST(a_service_that_does_not_exist_is_refused_with_those_that_do)
{
    struct child hunt = cli_run(named.fleet.home, WORDS("hunt", "start", "--service", "chekout"));
    assert_int_not_equal(hunt.status, 0);
    assert_contains(child_errors(&hunt), "checkout");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ctrl_c_leaves_the_hunt_running_and_says_how_to_stop_it),
        cmocka_unit_test(a_watcher_waits_for_a_server_that_was_killed_in_mid_hunt),
        cmocka_unit_test(a_hunt_that_is_stopped_puts_its_processes_back),
        cmocka_unit_test(a_service_that_does_not_exist_is_refused_with_those_that_do),
        cmocka_unit_test(one_command_names_the_leaking_line_and_not_the_cache),
        cmocka_unit_test(a_node_whose_policy_refuses_is_reported_and_the_others_are_put_back),
        cmocka_unit_test(a_webhook_hears_of_the_end_and_the_line),
        cmocka_unit_test(the_next_command_of_the_report_shows_the_evidence),
        cmocka_unit_test(with_no_service_named_it_finds_the_one_that_leaks_and_outlives_its_server),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
