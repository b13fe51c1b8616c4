// Schedules as an operator uses them: a real server, agents and programs, and a receiver.
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/http_receiver.h"
#include "tests/support/real_fleet.h"

static struct child start_service(const struct real_node *node, const char *service,
                                  const char *version, const char *habit)
{
    setenv("LEAKHOUND_VERSION", version, 1);
    return real_node_run_probed(node, service, 4096,
                                WORDS(test_built("tests/dripping_subject"), habit));
}

/// NULL unless it has an open one.
static const char *finding_in(const char *home, const char *service)
{
    json_t *list = cli_at(cli_ask(home, WORDS("findings", "--service", service)), "findings");
    return json_array_size(list) ? cli_text(list, "0.finding.id") : NULL;
}

static json_t *await_event(struct http_receiver *receiver, size_t *count, const char *kind)
{
    json_t *event = cli_parse(http_receiver_await(receiver, (*count)++).body);
    assert_string_equal(cli_text(event, "kind"), kind);
    return event;
}

/// The status of the service's leak in a report; "" if it has none.
static const char *status_in(json_t *report, const char *service)
{
    for (size_t i = 0; i < json_array_size(cli_at(report, "leaks")); i++) {
        json_t *leak = json_array_get(cli_at(report, "leaks"), i);
        if (lh_text_equal(cli_text(leak, "finding.service"), service))
            return cli_text(leak, "status");
    }
    return "";
}

static json_t *run_check(const char *home)
{
    return cli_ask(home, WORDS("schedule", "run", "check"));
}

static char *text_of(const char *home, const char *const *words)
{
    struct child child = cli_run(home, words);
    if (child.status)
        fail_msg("it failed: %s", child_errors(&child));
    return child_output(&child);
}

static void assert_refused(const char *home, const char *const *words, int status, const char *why)
{
    struct child child = cli_run(home, words);
    assert_contains(child_errors(&child), why);
    assert_int_equal(child.status, status);
}

static struct http_receiver *add_receiver(const char *home)
{
    struct http_receiver *receiver = http_receiver_start();
    cli_ask(home, WORDS("notify", "add", "desk", "--webhook", http_receiver_url(receiver),
                        "--event", "report"));
    return receiver;
}

TEST(reports_follow_leaks_through_a_release_and_an_outage_to_a_receiver)
{
    struct real_fleet fleet = real_fleet_start(NULL);
    const char *home = fleet.home;
    struct http_receiver *receiver = add_receiver(home);
    // The subject leaks about 60 GiB a day, which a large machine may outlast.
    bool is_soon_fatal =
        (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) < 32 * (int64_t)LH_GIB;
    struct http_receiver *pager = http_receiver_start();
    cli_ask(home,
            WORDS("notify", "add", "pager", "--webhook", http_receiver_url(pager), "--service",
                  "shop", "--event", is_soon_fatal ? "findings" : "finding_new,finding_fixed"));
    cli_ask(home, WORDS("schedule", "add", "check", "--cron", "0 0 29 2 */7"));
    struct real_node web = real_node_join(&fleet, "web", "--interval 200ms");
    struct real_node far = real_node_join(&fleet, "far", "--interval 200ms");
    struct child shop = start_service(&web, "shop", "1", "leak");
    struct child mail = start_service(&far, "mail", "1", "leak");
    wait_until(finding_in(home, "shop") && finding_in(home, "mail"));
    size_t paged = 0;
    json_t *news = await_event(pager, &paged, "finding_new");
    assert_contains(cli_text(news, "title"), "open_session");
    assert_contains(cli_text(news, "summary.0"), "The line is dripping_subject.c:");
    if (is_soon_fatal)
        assert_contains(cli_text(await_event(pager, &paged, "finding_soon_fatal"), "summary.2"),
                        " away on web.");

    json_t *first = run_check(home);
    assert_string_equal(cli_text(first, "headline"), "2 new leaks");
    assert_int_equal(json_array_size(cli_at(first, "findings")), 2);
    json_t *told = cli_parse(http_receiver_await(receiver, 0).body);
    assert_string_equal(cli_text(told, "title"), "Report 1 of check: 2 new leaks");
    assert_true(json_equal(cli_at(told, "details"), first));
    assert_contains(cli_text(told, "summary.0"), "open_session (dripping_subject.c:");
    assert_contains(text_of(home, WORDS("schedule", "report", "1")), "previous");

    json_t *later = NULL;
    wait_until(json_array_size(cli_at(later = run_check(home), "changes")) == 2);
    assert_string_equal(cli_text(later, "headline"), "2 continuing leaks");
    assert_true(json_integer_value(cli_at(later, "changes.1.stack.delta_bytes")) > 0);

    child_stop(&far.agent, SIGKILL);
    child_wait(&shop);
    shop = start_service(&web, "shop", "2", "tidy");
    later = run_check(home);
    assert_string_not_equal(status_in(later, "shop"), "fixed");
    // A fix takes as long to prove as the leak did. tracking_test has one in simulated time.
    bool awaits_fix = test_rounds(false, true);
    if (awaits_fix) {
        assert_contains(cli_text(await_event(pager, &paged, "finding_fixed"), "title"),
                        "version 2");
        assert_string_equal(status_in(later = run_check(home), "shop"), "fixed");
    }
    assert_string_equal(status_in(later, "mail"), "unconfirmed");
    assert_string_equal(cli_text(later, "missing_nodes.0.node"), "far");
    assert_contains(text_of(home, WORDS("schedule", "report", "check", "--markdown")),
                    "## Missing nodes\n\n- `far`: offline");

    cli_ask(home, WORDS("findings", "mute", "--frame", "open_*", "--service", "mail", "--reason",
                        "known"));
    assert_contains(cli_text(later = run_check(home), "headline"), "1 muted");
    assert_string_equal(status_in(later, "mail"), "muted");
    assert_contains(cli_text(later, "headline"), "; 1 node missing");
    wait_until(http_receiver_count(receiver) == (size_t)atoi(cli_text(later, "id")));
    assert_int_equal(http_receiver_count(pager), paged);

    child_wait(&shop);
    child_wait(&mail);
    assert_int_equal(child_stop(&web.agent, SIGTERM) | child_stop(&fleet.server, SIGTERM), 0);
    http_receiver_stop(receiver);
    http_receiver_stop(pager);
}

/// Cron's finest step is a minute, so the test brings a zone that is some seconds ahead of UTC.
static void write_zone(const char *path, int offset_s)
{
    const uint8_t tzif[44 + 7] = {'T', 'Z', 'i', 'f', [39] = 1, [43] = 1, [47] = (uint8_t)offset_s};
    assert_ok(lh_file_replace(path, (struct lh_bytes){tzif, sizeof tzif}, 0600));
}

TEST(a_schedule_fires_by_itself_and_its_report_is_delivered)
{
    char *zones = test_folder();
    setenv("TZDIR", zones, 1);
    struct real_fleet fleet = real_fleet_start(NULL);
    unsetenv("TZDIR");
    struct http_receiver *receiver = add_receiver(fleet.home);
    write_zone(test_text("%s/Soon", zones), 60 - (int)((lh_now_unix_ms() / 1000 + 4) % 60));
    cli_ask(fleet.home, WORDS("schedule", "add", "often", "--cron", "* * * * *", "--zone", "Soon"));
    json_t *told = cli_parse(http_receiver_await(receiver, 0).body);
    assert_string_equal(cli_text(told, "details.schedule"), "often");
    assert_string_equal(cli_text(told, "details.cause"), "scheduled");
    assert_int_equal(child_stop(&fleet.server, SIGTERM), 0);
    http_receiver_stop(receiver);
}

TEST(schedules_are_checked_when_entered_and_survive_a_kill)
{
    struct real_fleet fleet = real_fleet_start(NULL);
    const char *home = fleet.home;
    assert_refused(home, WORDS("schedule", "add", "a", "--cron", "0 25 * * *"), 2, "hour field");
    assert_refused(home, WORDS("schedule", "add", "a", "--daily", "3:00", "--zone", "Tokyo"), 2,
                   "Asia/Tokyo");
    assert_refused(home, WORDS("schedule", "add", "a", "--daily", "3:00", "--label", "x"), 2,
                   "'x'");
    assert_refused(home, WORDS("schedule", "add", "daily", "--daily", "3:00"), 2, "already");
    assert_refused(home, WORDS("schedule", "add", "7", "--daily", "3:00"), 2, "report's id");
    assert_refused(home, WORDS("schedule", "run", "dialy"), 1, "the schedules are: daily");
    assert_refused(home, WORDS("schedule", "report"), 1, "no report yet");

    setenv("TZ", "Asia/Kathmandu", 1);
    json_t *added = cli_ask(home, WORDS("schedule", "add", "leap", "--cron", "0 6 29 feb *"));
    unsetenv("TZ");
    assert_string_equal(cli_text(added, "schedule.zone"), "Asia/Kathmandu");
    assert_contains(cli_text(added, "schedule.next_run"), "-02-29T00:15:00Z");
    assert_contains(cli_text(added, "notes.0"), "No node has joined");
    cli_ask(home, WORDS("schedule", "run", "leap"));
    cli_ask(home, WORDS("schedule", "remove", "daily"));

    child_stop(&fleet.server, SIGKILL);
    real_fleet_restart(&fleet);
    char *list = text_of(home, WORDS("schedule"));
    assert_contains(list, "report 1: nothing was watched");
    assert_lacks(list, "daily");
    assert_int_equal(child_stop(&fleet.server, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_follow_leaks_through_a_release_and_an_outage_to_a_receiver),
        cmocka_unit_test(a_schedule_fires_by_itself_and_its_report_is_delivered),
        cmocka_unit_test(schedules_are_checked_when_entered_and_survive_a_kill),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
