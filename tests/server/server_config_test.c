#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/child.h"

static struct child start_with(const char *text, const char *state)
{
    char *path = test_text("%s/server.conf", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
    return child_start(WORDS(test_built("bin/leakhound-server"), "--config", path, "--state", state,
                             "--ready-fd", "1"),
                       (struct child_options){0});
}

TEST(file_sets_options_and_a_flag_overrides_it)
{
    const char *in_file = test_folder(), *in_flag = test_folder();
    struct child server =
        start_with(test_text("[server]\nlisten = 127.0.0.1:0\nstate = %s\n", in_file), in_flag);
    wait_until(*child_output(&server));
    assert_contains(child_errors(&server), "listening on 127.0.0.1:");
    assert_int_equal(access(test_text("%s/leakhound.db", in_flag), F_OK), 0);
    assert_int_equal(child_stop(&server, SIGTERM), 0);
}

TEST(fault_in_the_file_stops_the_server_and_names_its_line)
{
    static const char *const cases[][2] = {
        {"advertize = a", "line 2: 'advertize' is not a key; did you mean 'advertise'?"},
        {"advertise = a:99999", "line 2: advertise"},
        {"log-level = loud", "line 2: log-level"},
        {"tls-groups = X25519:P-257", "line 2: tls-groups: 'X25519:P-257' is not a list"},
        {"tls-groups = secp256k1", "'secp256k1' is not a list of TLS 1.3's"},
        {"ready-fd = 1", "line 2: --ready-fd works only on the command line"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct child server =
            start_with(test_text("listen = 127.0.0.1:0\n%s\n", cases[i][0]), test_folder());
        assert_int_equal(child_wait(&server), 2);
        assert_contains(child_errors(&server), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_sets_options_and_a_flag_overrides_it),
        cmocka_unit_test(fault_in_the_file_stops_the_server_and_names_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
