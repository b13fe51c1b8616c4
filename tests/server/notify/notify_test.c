// A real server and the real CLI, with receivers on loopback.
#include <signal.h>

#include "base/file.h"
#include "server/jobs/notify/enqueue.h"
#include "server/jobs/notify/retry.h"
#include "server/store/database/database.h"
#include "server/store/receivers.h"
#include "tests/server/notify/events.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"
#include "tests/support/http_receiver.h"

#define NEW LH__EVENT__KIND__FINDING_NEW
#define EVENTS(...) ((Lh__Event *const[]){__VA_ARGS__, NULL})

static struct site site;
static const char *home;
static struct http_receiver *hook;

static int set_up(LH_UNUSED void **state)
{
    site = site_start();
    home = test_text("%s/operator", site.state);
    hook = http_receiver_start();
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    site_stop(&site);
    http_receiver_stop(hook);
    return 0;
}

static struct store *open_store(void)
{
    struct store *store;
    assert_ok(store_open(site.database, &store));
    return store;
}

/// As if a job had committed them just before a kill -9. The store has one writer, so the server
/// is away meanwhile.
static void raise_events(Lh__Event *const *events)
{
    child_stop(&site.server, SIGKILL);
    struct store *store = open_store();
    struct transaction tx;
    assert_ok(store_begin_write(store, &tx));
    for (; *events; events++)
        assert_ok(notify_enqueue(&tx, *events));
    assert_ok(transaction_commit(&tx));
    store_close(store);
    site_restart(&site, SIGKILL);
}

static char *file_of(const char *text)
{
    char *path = test_text("%s/file", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
    return path;
}

static json_t *add_hook(void)
{
    return cli_ask(home, WORDS("notify", "add", "hook", "--webhook", http_receiver_url(hook)));
}

static const Lh__Receiver *first_receiver(void)
{
    return site_ask(&site, query_of(LH__QUERY__BODY_NOTIFY_LIST))->notify_list->receivers[0];
}

static char *printed(const char *const *words)
{
    struct child run = cli_run(home, words);
    return test_text("%s%s", child_output(&run), child_errors(&run));
}

static const char *sent(struct http_receiver *receiver, size_t index, const char *field)
{
    return cli_text(cli_parse(http_receiver_await(receiver, index).body), field);
}

/// Runs the Python of the manual.
static bool manual_accepts(const char *secret, struct http_request request, const char *body)
{
    static const char script[] =
        "import sys; page, secret, at, signature, body = sys.argv[1:]\n"
        "exec(open(page, encoding='utf-8').read().split('```python')[1].split('```')[0])\n"
        "print(is_genuine(secret, {'Leakhound-Timestamp': at, 'Leakhound-Signature': signature},"
        " body.encode()))";
    struct child python = child_run(WORDS("python3", "-c", script, NOTIFICATIONS_PAGE, secret,
                                          http_header(request, "Leakhound-Timestamp"),
                                          http_header(request, "Leakhound-Signature"), body),
                                    (struct child_options){0});
    assert_int_equal(python.status, 0);
    return strcmp(child_output(&python), "True\n") == 0;
}

TEST(each_change_arrives_once_in_order_and_signed_as_the_manual_says)
{
    const char *secret = cli_text(add_hook(), "secret");
    Lh__Event *first = event_of(NEW, "shop", "a");
    raise_events(EVENTS(first, first, event_of(NEW, "shop", "b")));
    wait_until(first_receiver()->delivered == 2);
    raise_events(EVENTS(first, event_of(LH__EVENT__KIND__FINDING_FIXED, "shop", "a")));
    assert_string_equal(sent(hook, 0, "subject"), "a");
    assert_string_equal(sent(hook, 1, "subject"), "b");
    assert_string_equal(sent(hook, 2, "kind"), "finding_fixed");
    struct http_request request = http_receiver_await(hook, 0);
    assert_string_equal(http_header(request, "Leakhound-Event-Id"), sent(hook, 0, "id"));
    assert_true(manual_accepts(secret, request, request.body));
    assert_false(manual_accepts(secret, request, test_text("%s ", request.body)));
    assert_false(manual_accepts("another", request, request.body));
}

TEST(post_that_a_kill_cut_short_is_repeated_with_its_id)
{
    add_hook();
    http_receiver_answer(hook, HTTP_NO_ANSWER, "", "");
    raise_events(EVENTS(event_of(NEW, "shop", "a")));
    http_receiver_await(hook, 0);
    http_receiver_answer(hook, 200, "", "");
    site_restart(&site, SIGKILL);
    assert_string_equal(sent(hook, 1, "id"), sent(hook, 0, "id"));
    wait_until(first_receiver()->delivered == 1);
}

TEST(failure_is_retried_unasked)
{
    add_hook();
    http_receiver_answer(hook, 503, "", "");
    raise_events(EVENTS(event_of(NEW, "shop", "a")));
    http_receiver_await(hook, 0);
    http_receiver_answer(hook, 200, "", test_text("%0200000d", 0)); // more than is read
    wait_until(first_receiver()->delivered == 1);
    assert_lacks(printed(WORDS("status")), "Notifications");
}

TEST(event_that_has_just_failed_again_gives_way_to_one_that_is_taken)
{
    add_hook();
    http_receiver_answer(hook, 429, "Retry-After: 3600\r\n", "");
    raise_events(
        EVENTS(event_of(NEW, "shop", "a"), event_of(NEW, "shop", "b"), event_of(NEW, "shop", "c")));
    wait_until(first_receiver()->last_error);
    child_stop(&site.server, SIGKILL);
    struct store *store = open_store();
    struct transaction tx;
    stored_receivers receivers = {0};
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_list_receivers(&tx, test_arena(), &receivers));
    Lh__ReceiverState *sending = receivers.items[0].state;
    sending->failures = RETRY_FAILURES_TO_PASS_OVER;
    assert_int_equal(
        retry_record_send(sending, &(struct attempt){.status = 500}, 0, 3, lh_now_unix_ms(), 0), 0);
    assert_ok(store_save_receiver(&tx, &receivers.items[0]));
    assert_ok(transaction_commit(&tx));
    store_close(store);
    http_receiver_answer(hook, 200, "", "");
    site_restart(&site, SIGKILL);
    wait_until(first_receiver()->delivered == 2);
    assert_string_equal(sent(hook, 1, "subject"), "b");
    assert_string_equal(sent(hook, 2, "subject"), "c");
    assert_int_equal(first_receiver()->given_up, 1);
    assert_int_equal(first_receiver()->pending, 0);
}

TEST(silent_receiver_holds_up_neither_the_others_nor_the_stop)
{
    struct http_receiver *silent = http_receiver_start();
    http_receiver_answer(silent, HTTP_NO_ANSWER, "", "");
    cli_ask(home, WORDS("notify", "add", "asleep", "--slack", http_receiver_url(silent)));
    add_hook();
    raise_events(EVENTS(event_of(NEW, "shop", "a"), event_of(NEW, "shop", "b")));
    http_receiver_await(silent, 0);
    assert_string_equal(sent(hook, 1, "subject"), "b");
    site_restart(&site, SIGTERM);
    // Had either waited for it, its post would have timed out.
    assert_null(first_receiver()->last_error);
    assert_int_equal(first_receiver()->pending, 2);
    http_receiver_stop(silent);
}

TEST(full_queue_outlives_a_kill_and_its_losses_are_shown)
{
    add_hook();
    http_receiver_answer(hook, 429, "Retry-After: 3600\r\n", "rate_limited");
    raise_events(EVENTS(event_of(NEW, "shop", "first")));
    wait_until(first_receiver()->last_error);
    Lh__Event *flood[RETRY_MAX_PENDING + 3] = {0};
    for (size_t i = 0; i + 1 < LH_COUNT(flood); i++)
        flood[i] = event_of(LH__EVENT__KIND__TRIGGER_FIRED, "shop", test_text("%zu", i));
    raise_events(flood);
    wait_until(first_receiver()->given_up == 3);
    const Lh__Receiver *receiver = first_receiver();
    assert_int_equal(receiver->pending, RETRY_MAX_PENDING);
    assert_int_equal(receiver->next_attempt_unix_ms - receiver->last_error_time_unix_ms,
                     LH_HOUR_MS);
    assert_int_equal(http_receiver_count(hook), 1);
    assert_contains(printed(WORDS("notify")), "failing     0    1,000         3");
    assert_contains(printed(WORDS("status")), "hook (HTTP 429 (rate_limited))");
    assert_contains(printed(WORDS("status")), "were given up: hook (3 in all)");

    http_receiver_answer(hook, 200, "", "");
    assert_contains(printed(WORDS("notify", "test", "hook")), "took the test message");
    assert_string_equal(sent(hook, 2, "subject"), "2");
    cli_ask(home, WORDS("notify", "remove", "hook"));
    child_stop(&site.server, SIGKILL);
    struct store *store = open_store();
    struct transaction tx;
    int64_t bodies = -1;
    assert_ok(store_begin_read(store, &tx));
    assert_ok(database_number(tx.database, "SELECT count(body) FROM event", NULL, &bodies));
    transaction_end(&tx);
    store_close(store);
    assert_int_equal(bodies, 0);
    site_restart(&site, SIGKILL);
}

TEST(redirect_is_final_and_not_followed)
{
    struct http_receiver *elsewhere = http_receiver_start();
    add_hook();
    http_receiver_answer(hook, 307, test_text("Location: %s/\r\n", http_receiver_url(elsewhere)),
                         "");
    raise_events(EVENTS(event_of(NEW, "shop", "a")));
    wait_until(first_receiver()->given_up == 1);
    assert_contains(first_receiver()->last_error, "redirect");
    assert_int_equal(http_receiver_count(elsewhere), 0);
    http_receiver_stop(elsewhere);
}

TEST(filters_pass_only_their_services_and_kinds)
{
    json_t *added =
        cli_ask(home, WORDS("notify", "add", "hook", "--webhook", http_receiver_url(hook),
                            "--service", "shop", "--event", "findings,hunt-ended"));
    assert_non_null(cli_at(added, "notes.0"));
    raise_events(EVENTS(event_of(NEW, "search", "a"), event_of(NEW, NULL, "b"),
                        event_of(LH__EVENT__KIND__REPORT, "shop", "c"), event_of(NEW, "shop", "d"),
                        event_of(LH__EVENT__KIND__HUNT_ENDED, "shop", "e")));
    assert_string_equal(sent(hook, 0, "subject"), "d");
    assert_string_equal(sent(hook, 1, "subject"), "e");
}

TEST(url_and_secret_come_from_files_and_are_never_shown)
{
    const char *secret = "s3cret-0123456789";
    char *url = test_text("@%s", file_of(test_text("%s/s3cret\r\n", http_receiver_url(hook))));
    assert_lacks(printed(WORDS("notify", "add", "hook", "--webhook", url, "--secret-file",
                               file_of(test_text("%s\n", secret)), "--json")),
                 "s3cret");
    assert_contains(printed(WORDS("notify", "add", "hook", "--webhook", url)), "--replace");
    assert_contains(printed(WORDS("notify", "add", "hook", "--webhook", url, "--replace")),
                    "Changed");
    http_receiver_answer(hook, 404, "", "Cannot POST /s3cret");
    struct child test = cli_run(home, WORDS("notify", "test", "hook"));
    assert_int_equal(test.status, 1);
    assert_contains(child_errors(&test), "HTTP 404\n");
    struct http_request request = http_receiver_await(hook, 0);
    assert_contains(request.head, "POST /s3cret HTTP");
    assert_true(manual_accepts(secret, request, request.body));
    assert_lacks(printed(WORDS("notify", "list", "--json")), "s3cret");
    assert_lacks(printed(WORDS("status")), "s3cret");
    assert_lacks(child_errors(&site.server), "s3cret");
    assert_contains(printed(WORDS("notify", "remove", "hok")),
                    "the receivers are: hook; did you mean 'hook'?");
}

TEST(viewer_may_only_list)
{
    add_hook();
    const char *viewer = test_folder();
    struct lh_credentials credentials = site_join(&site, "viewer", "ada");
    assert_ok(lh_credentials_save(viewer, &credentials));
    assert_string_equal(cli_text(cli_ask(viewer, WORDS("notify", "list")), "receivers.0.name"),
                        "hook");
    const char *const *changes[] = {
        WORDS("notify", "test", "hook"), WORDS("notify", "remove", "hook"),
        WORDS("notify", "add", "x", "--slack", http_receiver_url(hook))};
    for (size_t i = 0; i < LH_COUNT(changes); i++) {
        struct child run = cli_run(viewer, changes[i]);
        assert_contains(child_errors(&run), "needs operator");
    }
}

/// Gives its URL. It passes what it gets on to `hook`.
static const char *start_alertmanager(struct child *alertmanager)
{
    const char *config = test_text(
        "route: {receiver: hook, group_by: ['...'], group_wait: 0s, group_interval: 100ms}\n"
        "receivers: [{name: hook, webhook_configs: [{url: '%s'}]}]\n",
        http_receiver_url(hook));
    *alertmanager = child_start(
        WORDS("prometheus-alertmanager", "--config.file", file_of(config), "--storage.path",
              test_folder(), "--web.listen-address=127.0.0.1:0", "--cluster.listen-address="),
        (struct child_options){0});
    static const char words[] = "\"Listening on\" address=";
    const char *line;
    wait_until((line = strstr(child_errors(alertmanager), words)) && strchr(line, '\n'));
    line += strlen(words);
    return test_text("http://%.*s", (int)strcspn(line, " \n"), line);
}

TEST(alertmanager_learns_what_is_open_and_resolves_what_ends)
{
    struct child alertmanager;
    const char *url = start_alertmanager(&alertmanager);
    const char *service = "sh\"op {{ .x }} \u20ac";
    raise_events(EVENTS(event_of(NEW, service, "a")));
    cli_ask(home, WORDS("notify", "add", "am", "--alertmanager", url));
    assert_string_equal(sent(hook, 0, "status"), "firing");
    assert_string_equal(sent(hook, 0, "commonLabels.service"), service);
    static const struct {
        Lh__Event__Kind kind;
        const char *status, *name;
    } steps[] = {
        {LH__EVENT__KIND__FINDING_SOON_FATAL, "firing", "LeakhoundLeakSoonFatal"},
        {LH__EVENT__KIND__FINDING_EASED, "resolved", "LeakhoundLeakSoonFatal"},
        {LH__EVENT__KIND__FINDING_MUTED, "resolved", "LeakhoundLeak"},
        {LH__EVENT__KIND__FINDING_REOPENED, "firing", "LeakhoundLeak"},
        {LH__EVENT__KIND__FINDING_FIXED, "resolved", "LeakhoundLeak"},
        {LH__EVENT__KIND__REPORT, "firing", "LeakhoundReport"},
    };
    for (size_t i = 0; i < LH_COUNT(steps); i++) {
        raise_events(EVENTS(event_of(steps[i].kind, service, "a")));
        assert_string_equal(sent(hook, i + 1, "status"), steps[i].status);
        assert_string_equal(sent(hook, i + 1, "commonLabels.alertname"), steps[i].name);
    }
    cli_ask(home, WORDS("notify", "test", "am"));
    assert_string_equal(sent(hook, LH_COUNT(steps) + 1, "commonLabels.alertname"), "LeakhoundTest");
    assert_null(first_receiver()->last_error);
    child_stop(&alertmanager, SIGTERM);
}

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVER(each_change_arrives_once_in_order_and_signed_as_the_manual_says),
        WITH_SERVER(post_that_a_kill_cut_short_is_repeated_with_its_id),
        WITH_SERVER(failure_is_retried_unasked),
        WITH_SERVER(event_that_has_just_failed_again_gives_way_to_one_that_is_taken),
        WITH_SERVER(silent_receiver_holds_up_neither_the_others_nor_the_stop),
        WITH_SERVER(full_queue_outlives_a_kill_and_its_losses_are_shown),
        WITH_SERVER(redirect_is_final_and_not_followed),
        WITH_SERVER(filters_pass_only_their_services_and_kinds),
        WITH_SERVER(url_and_secret_come_from_files_and_are_never_shown),
        WITH_SERVER(viewer_may_only_list),
        WITH_SERVER(alertmanager_learns_what_is_open_and_resolves_what_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
