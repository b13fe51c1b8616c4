#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/file.h"
#include "tests/base/capture.h"
#include "tests/support/check.h"

TEST(a_daemon_survives_a_closed_pipe_and_may_open_many_files)
{
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    files.rlim_cur = 64;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
    lh_daemon_prepare();
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    assert_int_equal(files.rlim_cur, files.rlim_max);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    assert_fails(lh_write_all(ends[1], lh_bytes_of_text("x")), LH_UNAVAILABLE, strerror(EPIPE));
    close(ends[1]);
}

TEST(a_state_folder_has_one_owner_at_a_time)
{
    char *folder = test_text("%s/new", test_folder());
    int first = -1, second = -1;
    assert_ok(lh_daemon_claim_state(test_arena(), "agent", &folder, &first));
    assert_fails(lh_daemon_claim_state(test_arena(), "agent", &folder, &second), LH_UNAVAILABLE,
                 "each agent needs a --state of its own");
    lh_close(&first);
    assert_ok(lh_daemon_claim_state(test_arena(), "agent", &folder, &second));
    lh_close(&second);
}

TEST(readiness_is_a_newline_and_then_the_end)
{
    int ends[2];
    char got[2];
    assert_int_equal(pipe(ends), 0);
    lh_daemon_ready(ends[1]);
    assert_int_equal(read(ends[0], got, sizeof got), 1);
    assert_int_equal(got[0], '\n');
    assert_int_equal(read(ends[0], got, sizeof got), 0);
    close(ends[0]);
}

TEST(the_exit_status_tells_usage_from_failure)
{
    capture_begin();
    int success = lh_exit_status("tool", NULL);
    int failure = lh_exit_status("tool", lh_error_new(LH_DENIED, "no\x1b"));
    int usage = lh_exit_status("tool", lh_error_new(LH_USAGE, "what"));
    assert_string_equal(capture_end(), "tool: no?\ntool: what\n");
    assert_true(success == 0 && failure == 1 && usage == 2);
}

TEST(no_standard_descriptor_is_left_free)
{
    int ends[2], saved = dup(STDIN_FILENO);
    assert_int_equal(pipe(ends), 0);
    close(STDIN_FILENO);
    lh_daemon_prepare();
    assert_true(fcntl(STDIN_FILENO, F_GETFD) >= 0);

    dup2(ends[1], STDIN_FILENO);
    close(ends[1]);
    lh_daemon_ready(STDIN_FILENO);
    char bytes[2];
    assert_int_equal(read(ends[0], bytes, sizeof bytes), 1);
    assert_int_equal(read(ends[0], bytes, sizeof bytes), 0);
    assert_true(fcntl(STDIN_FILENO, F_GETFD) >= 0);
    dup2(saved, STDIN_FILENO);
    close(saved);
    close(ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_daemon_survives_a_closed_pipe_and_may_open_many_files),
        cmocka_unit_test(a_state_folder_has_one_owner_at_a_time),
        cmocka_unit_test(readiness_is_a_newline_and_then_the_end),
        cmocka_unit_test(no_standard_descriptor_is_left_free),
        cmocka_unit_test(the_exit_status_tells_usage_from_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
