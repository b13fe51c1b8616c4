#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "server/symbols/helper_process.h"
#include "tests/support/check.h"

static char *file_with(const char *text)
{
    char *path = test_text("%s/file", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0700));
    return path;
}

static struct helper_call call_of(const char *script)
{
    return (struct helper_call){.program = file_with(test_text("#!/bin/sh\n%s\n", script)),
                                .request = lh_bytes_of_text("request "),
                                .files = {-1, -1, -1},
                                .timeout_ms = LH_MINUTE_MS,
                                .max_reply_bytes = LH_MIB};
}

static struct lh_error *run(struct helper_call call, const char **output)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer reply = {0};
    struct lh_error *err = helper_process_run(&call, &reply);
    if (output)
        *output = test_text("%s", lh_buffer_text(&reply));
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    return err;
}

TEST(files_arrive_in_their_places_whatever_numbers_they_had)
{
    struct helper_call call = call_of("cat; cat <&3; cat <&4; cat <&5");
    // Opened in reverse, so that their numbers cross the ones they are to get.
    LH_AUTO(lh_close) int shared = open(file_with("shared"), O_RDONLY | O_CLOEXEC);
    LH_AUTO(lh_close) int debug = open(file_with("debug "), O_RDONLY | O_CLOEXEC);
    LH_AUTO(lh_close) int binary = open(file_with("binary "), O_RDONLY | O_CLOEXEC);
    call.files = (struct symbol_files){binary, debug, shared};
    const char *output;
    assert_ok(run(call, &output));
    assert_string_equal(output, "request binary debug shared");
}

TEST(helper_inherits_no_environment_and_no_stray_descriptor)
{
    assert_int_equal(setenv("DEBUGINFOD_URLS", "inherited", 1), 0);
    LH_AUTO(lh_close) int stray = fcntl(STDERR_FILENO, F_DUPFD, 40);
    const char *output;
    assert_ok(run(call_of(test_text("[ -e /proc/self/fd/%d ] && echo stray; "
                                    "echo \"urls=$DEBUGINFOD_URLS\"",
                                    stray)),
                  &output));
    assert_string_equal(output, "urls=\n");
}

TEST(helper_that_hangs_is_ended)
{
    struct helper_call call = call_of("exec sleep 600");
    call.timeout_ms = 50;
    assert_fails(run(call, NULL), LH_UNAVAILABLE, "took more than");
    assert_fails(run(call_of("exec sleep 600 >&-"), NULL), LH_MALFORMED, "died of signal");
}

TEST(helper_that_floods_is_ended)
{
    assert_fails(run(call_of("exec yes"), NULL), LH_LIMIT, "wrote more than 1");
}

TEST(failures_say_whether_the_files_may_be_to_blame)
{
    assert_fails(run(call_of("exit 1"), NULL), LH_MALFORMED, "status 1");
    assert_fails(run(call_of("ulimit -c 0; kill -XCPU $$"), NULL), LH_LIMIT, "processor time");
    assert_fails(run(call_of("kill -TERM $$"), NULL), LH_UNAVAILABLE, "stopped by signal 15");
    assert_fails(run(call_of("exit 127"), NULL), LH_FAILED, "does not start");
    struct helper_call call = call_of("");
    call.program = test_text("%s/absent", test_folder());
    assert_fails(run(call, NULL), LH_NOT_FOUND, "cannot start");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_arrive_in_their_places_whatever_numbers_they_had),
        cmocka_unit_test(helper_inherits_no_environment_and_no_stray_descriptor),
        cmocka_unit_test(helper_that_hangs_is_ended),
        cmocka_unit_test(helper_that_floods_is_ended),
        cmocka_unit_test(failures_say_whether_the_files_may_be_to_blame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
