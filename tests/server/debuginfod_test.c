// A real debuginfod listens on every address, so it runs only once this program has moved into a
// network of its own, which has nothing but loopback.
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "server/jobs/debuginfod/download.h"
#include "server/jobs/debuginfod/job.h"
#include "tests/server/symbol_builds.h"
#include "tests/support/cli.h"
#include "tests/support/http_receiver.h"

#define PORT "8002"
#define REAL_URL "http://127.0.0.1:" PORT

static bool is_cut_off;

static bool enter_own_network(void)
{
    LH_AUTO(lh_close) int fd = unshare(CLONE_NEWNET) ? -1 : socket(AF_INET, SOCK_DGRAM, 0);
    if (fd < 0)
        return false;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    return ioctl(fd, SIOCSIFFLAGS, &loopback) == 0;
}

static struct child start_debuginfod(const char *folder)
{
    if (!is_cut_off || !*run_in(folder, "command -v debuginfod || true"))
        skip();
    const char *index = test_text("%s/index", test_folder());
    return child_start(WORDS("debuginfod", "-F", "-p", PORT, "-d", index, folder),
                       (struct child_options){.environment = WORDS("DEBUGINFOD_URLS")});
}

static const char *outcome_in(struct site *site)
{
    return cli_text(cli_ask(site_home(site), WORDS("symbols", "missing")), "modules.0.debuginfod");
}

static bool lacks_nothing(struct site *site)
{
    return !site_ask(site, query_of(LH__QUERY__BODY_SYMBOLS_MISSING))->symbols_missing->n_modules;
}

static struct lh_error *download_from(const char *server, const char *path, int64_t timeout_ms)
{
    struct url url;
    assert_ok(url_parse(test_arena(), server, path, &url));
    LH_AUTO(lh_close) int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    atomic_bool is_stopping = false;
    return download(&url, timeout_ms, &is_stopping, fd);
}

/// It serves a file only once it has indexed it.
static bool serves(const char *id, const char *what)
{
    return lh_succeeded(
        download_from(REAL_URL, test_text("/buildid/%s/%s", id, what), LH_MINUTE_MS));
}

TEST(real_debuginfod_names_modules_that_no_node_has)
{
    struct build build = build_of("dripping_subject"), bare = build_of("split_subject");
    run_in(build.folder, test_text("cp shop.debug twin; dwz -m common shop.debug twin;"
                                   "rm whole names twin; cp '%s' bare",
                                   bare.stripped));
    struct child server = start_debuginfod(build.folder);
    const char *dwz_id = build_id_of(test_text("%s/common", build.folder));
    wait_until(serves(build.id, "debuginfo") && serves(dwz_id, "debuginfo") &&
               serves(bare.id, "executable"));
    struct http_receiver *empty = http_receiver_start();
    http_receiver_answer(empty, 404, "", "not found");
    struct site site = site_start_with(
        test_text("debuginfod = %s\ndebuginfod = " REAL_URL "/\n", http_receiver_url(empty)));

    import_heap_in(&site, &build, 1);
    wait_until(lacks_nothing(&site));
    assert_contains(top_frame(&site, 1)->file, "dripping_subject.c");
    json_t *list = cli_ask(site_home(&site), WORDS("symbols", "list"));
    assert_string_equal(cli_text(list, "builds.0.files.0.source"), REAL_URL);
    assert_string_equal(cli_text(list, "builds.0.files.1.form"), "dwz");

    report_heap_in(&site, &bare, 2, 1000);
    wait_until(*outcome_in(&site));
    list = cli_ask(site_home(&site), WORDS("symbols", "list", bare.id));
    assert_string_equal(cli_text(list, "builds.0.files.0.form"), "binary");
    site_stop(&site);
    http_receiver_stop(empty);
    child_stop(&server, SIGKILL);
}

TEST(environment_names_no_server)
{
    struct http_receiver *receiver = http_receiver_start();
    setenv("DEBUGINFOD_URLS", http_receiver_url(receiver), 1);
    struct site site = site_start();
    unsetenv("DEBUGINFOD_URLS");
    struct build build = build_of("dripping_subject");
    report_heap_in(&site, &build, 1, 1000);
    cli_ask(site_home(&site), WORDS("symbols", "add", build.names_only));
    assert_false(top_frame(&site, 1)->has_line);
    site_stop(&site);
    assert_int_equal(http_receiver_count(receiver), 0);
    http_receiver_stop(receiver);
}

TEST(bad_answer_is_explained_without_the_secret_and_not_asked_for_again)
{
    static const struct {
        int status;
        const char *body, *why;
        size_t requests;
    } cases[] = {{404, "", "no such file", 2},
                 {200, "<html>", "not an ELF file", 2},
                 {302, "", "not followed", 1},
                 {503, "busy", "HTTP 503", 1}};
    struct build build = build_of("dripping_subject");
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct http_receiver *receiver = http_receiver_start();
        const char *url = http_receiver_url(receiver);
        http_receiver_answer(receiver, cases[i].status, test_text("Location: %s/moved\r\n", url),
                             cases[i].body);
        struct site site = site_start_with(
            test_text("debuginfod = http://ci:hunter2@%s/hunter2\n", url + strlen("http://")));
        report_heap_in(&site, &build, 1, 1000);
        wait_until(*outcome_in(&site));
        assert_contains(outcome_in(&site), cases[i].why);
        assert_lacks(outcome_in(&site), "hunter2");
        assert_contains(http_receiver_await(receiver, 0).head,
                        test_text("GET /hunter2/buildid/%s/debuginfo ", build.id));
        report_heap_in(&site, &build, 2, 1000);
        assert_null(top_frame(&site, 2)->function);
        assert_lacks(child_errors(&site.server), "hunter2");
        site_stop(&site);
        assert_int_equal(http_receiver_count(receiver), cases[i].requests);
        http_receiver_stop(receiver);
    }
}

TEST(silent_server_holds_up_neither_naming_nor_the_end)
{
    struct http_receiver *receiver = http_receiver_start();
    http_receiver_answer(receiver, HTTP_NO_ANSWER, "", "");
    struct site site = site_start_with(test_text("debuginfod = %s\n", http_receiver_url(receiver)));
    struct build build = build_of("dripping_subject");
    report_heap_in(&site, &build, 1, 1000);
    http_receiver_await(receiver, 0);
    cli_ask(site_home(&site), WORDS("symbols", "add", build.debug));
    assert_string_equal(top_frame(&site, 1)->function, "open_session");
    site_stop(&site);
    http_receiver_stop(receiver);
}

TEST(download_ends_when_its_time_is_up)
{
    struct http_receiver *receiver = http_receiver_start();
    http_receiver_answer(receiver, HTTP_NO_ANSWER, "", "");
    assert_fails(download_from(http_receiver_url(receiver), "/file", 50), LH_UNAVAILABLE,
                 "timed out");
    http_receiver_stop(receiver);
}

TEST(pauses_double_up_to_a_bound_and_urls_are_checked)
{
    assert_int_equal(debuginfod_pause_ms(1, true), 10 * LH_MINUTE_MS);
    assert_int_equal(debuginfod_pause_ms(3, false), 2 * LH_MINUTE_MS);
    assert_int_equal(debuginfod_pause_ms(1000, true), LH_DAY_MS);
    assert_int_equal(debuginfod_pause_ms(1000, false), LH_HOUR_MS);
    assert_fails(debuginfod_check_url("file:///srv/symbols"), LH_USAGE, "neither https nor http");
}

int main(void)
{
    is_cut_off = enter_own_network();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_debuginfod_names_modules_that_no_node_has),
        cmocka_unit_test(environment_names_no_server),
        cmocka_unit_test(bad_answer_is_explained_without_the_secret_and_not_asked_for_again),
        cmocka_unit_test(silent_server_holds_up_neither_naming_nor_the_end),
        cmocka_unit_test(download_ends_when_its_time_is_up),
        cmocka_unit_test(pauses_double_up_to_a_bound_and_urls_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
