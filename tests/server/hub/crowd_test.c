// More connections than the log, or the limit on open files, has room for.
#include <netinet/in.h>
#include <signal.h>
#include <unistd.h>

#include "proto/client.h"
#include "proto/endpoint.h"
#include "server/hub/door_log.h"
#include "tests/support/child.h"

TEST(a_crowd_of_nodes_gets_only_so_many_lines_in_each_period)
{
    uv_loop_t loop;
    struct door_log log;
    assert_int_equal(uv_loop_init(&loop), 0);
    door_log_init(&log, &loop);
    for (int period = 0; period < 2; period++) {
        for (int i = 0; i < DOOR_LOG_LINES; i++)
            assert_int_equal(door_log_count(&log, i % 2), LH_LOG_INFO);
        for (int i = 0; i < 3; i++)
            assert_int_equal(door_log_count(&log, i != 0), LH_LOG_DEBUG);
        assert_int_equal(log.unnamed_arrivals, 2);
        assert_int_equal(log.unnamed_departures, 1);
        assert_int_equal(uv_timer_get_due_in(&log.period), DOOR_LOG_PERIOD_MS);
        uv_timer_start(&log.period, log.period.timer_cb, 0, 0);
        uv_run(&loop, UV_RUN_DEFAULT);
    }
    door_log_close(&log);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

static int dial(const char *server)
{
    struct lh_endpoint endpoint;
    assert_ok(lh_endpoint_parse(server, &endpoint));
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(endpoint.port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

TEST(a_low_limit_on_open_files_is_named_and_connections_wait_for_room)
{
    const char *folder = test_folder();
    struct child server =
        child_start(WORDS("/bin/sh", "-c", "ulimit -n 120 && ulimit -Sn 100 && exec \"$@\"", "sh",
                          test_built("bin/leakhound-server"), "--config=/dev/null", "--state",
                          folder, "--listen=127.0.0.1:0", "--ready-fd=1"),
                    (struct child_options){0});
    wait_until(*child_output(&server));
    struct lh_credentials credentials;
    assert_ok(lh_credentials_load(test_arena(), test_text("%s/operator", folder), &credentials));
    int fds[32];
    for (size_t i = 0; i < LH_COUNT(fds); i++)
        fds[i] = dial(credentials.server);
    wait_until(strstr(child_errors(&server), "cannot take more than 30 connections, as the limit "
                                             "on open files is 120; raise it"));
    for (size_t i = 0; i < LH_COUNT(fds); i++)
        close(fds[i]);
    struct lh_client *client;
    assert_ok(lh_client_connect(&credentials, &client));
    lh_client_destroy(client);
    assert_int_equal(child_stop(&server, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_of_nodes_gets_only_so_many_lines_in_each_period),
        cmocka_unit_test(a_low_limit_on_open_files_is_named_and_connections_wait_for_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
