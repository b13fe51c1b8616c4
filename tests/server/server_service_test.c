// The server under a service manager: as it starts, on a reload, and as it stops.
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/file.h"
#include "tests/support/cli.h"
#include "tests/support/fake_manager.h"

static struct fake_manager manager;
static const char *folder, *config;

static struct child launch_with(const char *config_path, const char *variable)
{
    manager = fake_manager_start(false);
    folder = test_folder();
    config = config_path;
    const char *const *environment =
        WORDS(manager.variable, test_text("LEAKHOUND_STATE=%s", folder),
              "LEAKHOUND_LISTEN=127.0.0.1:0", variable);
    return child_start(WORDS(test_built("bin/leakhound-server"), "--config", config),
                       (struct child_options){.environment = environment});
}

static struct child launch(const char *variable)
{
    const char *empty = test_text("%s/server.conf", test_folder());
    assert_ok(lh_file_replace(empty, lh_bytes_of_text(""), 0600));
    return launch_with(empty, variable);
}

static json_t *ask_status(void)
{
    return cli_ask(test_text("%s/operator", folder), WORDS("status"));
}

static int64_t cap_bytes(void)
{
    return json_integer_value(json_object_get(cli_at(ask_status(), "history"), "max_store_bytes"));
}

TEST(a_reload_reaches_the_jobs_and_the_limits_and_a_bad_one_does_not)
{
    struct child server = launch(NULL);
    wait_until(strstr(fake_manager_hear(&manager), "READY=1\nSTATUS=Listening on 127.0.0.1:"));
    for (int i = 1; i <= 5; i++) {
        const char *text = test_text("max-store-size = %dG\nmax-query-rate = %d000\n"
                                     "debuginfod = http://127.0.0.1:1/%d\nweb-timeout = 5s\n",
                                     i, i, i);
        assert_contains(fake_manager_reload(&manager, server.pid, config, text),
                        "only a restart changes: web-timeout");
        wait_until(cap_bytes() == i * (int64_t)LH_GIB);
    }
    assert_contains(
        fake_manager_reload(&manager, server.pid, config, "keep-all = 9w\nkeep-hourly = 1d"),
        "the reload failed");
    assert_int_equal(cap_bytes(), 5 * (int64_t)LH_GIB);

    fake_manager_reload(&manager, server.pid, config, "max-query-rate = 1");
    struct child refused;
    wait_until((refused = cli_run(test_text("%s/operator", folder), WORDS("nodes"))).status);
    assert_contains(child_errors(&refused), "max-query-rate");

    wait_until(child_has_ended(&server) || kill(server.pid, SIGTERM) || kill(server.pid, SIGHUP));
    assert_int_equal(child_wait(&server), 0);
    assert_contains(fake_manager_hear(&manager), "STOPPING=1");
}

TEST(a_reload_that_comes_while_it_first_reads_its_file_is_done_later)
{
    const char *fifo = test_text("%s/server.conf", test_folder());
    assert_int_equal(mkfifo(fifo, 0600), 0);
    struct child server = launch_with(fifo, NULL);
    fake_manager_reload_early(server.pid, fifo, "max-store-size = 1G", "max-store-size = 2G");
    wait_until(child_has_ended(&server) ||
               strstr(child_errors(&server), "changed: max-store-size"));
    assert_int_equal(child_stop(&server, SIGTERM), 0);
}

TEST(it_stops_at_once_while_its_database_is_silent)
{
    LH_AUTO(lh_close) int silent = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof address;
    assert_false(bind(silent, (struct sockaddr *)&address, len) || listen(silent, 1) ||
                 getsockname(silent, (struct sockaddr *)&address, &len));
    struct child server = launch(
        test_text("LEAKHOUND_DATABASE=postgresql://127.0.0.1:%d/a", ntohs(address.sin_port)));
    wait_until(poll(&(struct pollfd){.fd = silent, .events = POLLIN}, 1, 0) == 1);
    assert_int_equal(child_stop(&server, SIGTERM), 0);
    assert_lacks(fake_manager_hear(&manager), "READY");
}

TEST(a_check_opens_the_named_files_but_no_store)
{
    const char *state_folder = test_text("%s/new", test_folder());
    const char *cases[][3] = {
        {"--database=postgresql://127.0.0.1:1/a", "--keep-all=2d", NULL},
        {"--web-key=k", "--keep-all=2d", "go together"},
        {"--ca-key=/nonexistent", "--ca-certificate=/nonexistent", "cannot open"}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct child check = child_run(WORDS(test_built("bin/leakhound-server"), "--check-config",
                                             "--config=/dev/null", "--state", state_folder,
                                             cases[i][0], cases[i][1]),
                                       (struct child_options){0});
        assert_contains(child_errors(&check), cases[i][2] ? cases[i][2] : "");
        assert_int_equal(check.status, cases[i][2] ? 2 : 0);
    }
    assert_int_not_equal(access(state_folder, F_OK), 0);
}

TEST(root_leaves_the_machines_folders_usable_by_the_service)
{
    if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
        mount("none", "/var/lib", "tmpfs", 0, NULL))
        skip();
    char *own = NULL;
    int lock = -1;
    mode_t mask = umask(077);
    assert_ok(lh_daemon_claim_state(test_arena(), "server", &own, &lock));
    umask(mask);
    lh_close(&lock);
    struct stat shared, private;
    assert_true(stat(LH_SYSTEM_STATE, &shared) == 0 && stat(own, &private) == 0);
    assert_int_equal(shared.st_mode & ACCESSPERMS, 0755);
    assert_int_equal(private.st_mode & ACCESSPERMS, 0700);

    assert_int_equal(chown(own, 1, 1), 0);
    config = test_text("%s/server.conf", test_folder());
    assert_ok(lh_file_replace(config, lh_bytes_of_text("listen = 127.0.0.1:0"), 0600));
    struct child server = child_run(WORDS(test_built("bin/leakhound-server"), "--config", config),
                                    (struct child_options){0});
    assert_int_equal(server.status, 1);
    assert_contains(child_errors(&server), "sudo -u leakhound");
    assert_int_equal(umount("/var/lib"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reload_reaches_the_jobs_and_the_limits_and_a_bad_one_does_not),
        cmocka_unit_test(a_reload_that_comes_while_it_first_reads_its_file_is_done_later),
        cmocka_unit_test(it_stops_at_once_while_its_database_is_silent),
        cmocka_unit_test(a_check_opens_the_named_files_but_no_store),
        cmocka_unit_test(root_leaves_the_machines_folders_usable_by_the_service),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
