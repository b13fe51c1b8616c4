#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/log.h"
#include "base/manager.h"
#include "tests/base/capture.h"
#include "tests/support/fake_manager.h"

static int64_t monotonic_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

TEST(a_socket_of_another_kind_is_named_and_left_alone)
{
    setenv("NOTIFY_SOCKET", "vsock:2:1234", true);
    capture_begin();
    lh_manager_connect();
    assert_contains(capture_end(), "NOTIFY_SOCKET: 'vsock:2:1234' is not the name of a Unix");
    assert_false(lh_manager_is_listening());
}

TEST(the_manager_hears_each_change_once_and_children_cannot_reach_it)
{
    struct fake_manager manager = fake_manager_start(true);
    assert_int_equal(putenv((char *)manager.variable), 0);
    lh_manager_connect();
    assert_null(getenv("NOTIFY_SOCKET"));
    for (int i = 0; i < 2; i++) {
        lh_manager_status("a\nMAINPID=%d", 1);
        lh_manager_ready();
    }
    assert_string_equal(fake_manager_hear(&manager),
                        "STATUS=a?MAINPID=1\n\nREADY=1\nSTATUS=a?MAINPID=1\n\n");

    manager.heard = "";
    int64_t before_us = monotonic_us();
    lh_manager_reloading();
    static const char reloading[] = "RELOADING=1\nMONOTONIC_USEC=";
    const char *stamp = strstr(fake_manager_hear(&manager), reloading);
    assert_non_null(stamp);
    assert_in_range(strtoll(stamp + strlen(reloading), NULL, 10), before_us, monotonic_us());

    manager.heard = "";
    lh_manager_reloaded("it failed");
    lh_manager_status("b");
    lh_manager_stopping();
    lh_manager_status("c");
    assert_string_equal(fake_manager_hear(&manager),
                        "READY=1\nSTATUS=a?MAINPID=1; it failed\n\nSTATUS=b; it failed\n\n"
                        "STOPPING=1\nSTATUS=Stopping\n\n");
}

static const char *log_with_stream(ino_t inode_offset)
{
    capture_begin();
    struct stat stream;
    fstat(STDERR_FILENO, &stream);
    setenv("JOURNAL_STREAM",
           test_text("%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino + inode_offset),
           true);
    lh_manager_connect();
    lh_log_init("tool", LH_LOG_DEBUG);
    lh_log(LH_LOG_WARNING, "a\n<0>b");
    lh_log(LH_LOG_INFO, "c");
    lh_log(LH_LOG_DEBUG, "d");
    lh_exit_status("tool", lh_error_new(LH_FAILED, "e"));
    return capture_end();
}

TEST(only_the_journal_itself_gets_priorities_in_place_of_names)
{
    assert_string_equal(log_with_stream(0), "<4>a?<0>b\n<6>c\n<7>d\n<3>e\n");
    assert_string_equal(log_with_stream(1),
                        "tool: warning: a?<0>b\ntool: c\ntool: debug: d\ntool: e\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_socket_of_another_kind_is_named_and_left_alone),
        cmocka_unit_test(the_manager_hears_each_change_once_and_children_cannot_reach_it),
        cmocka_unit_test(only_the_journal_itself_gets_priorities_in_place_of_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
