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

#define URL "postgresql://u:s3/cr@t@127.0.0.1:1/x"

static const char *complaint_of(const char *const *words, const char *variable, int status)
{
    struct child daemon = child_run(words, (struct child_options){.environment = WORDS(variable)});
    assert_int_equal(daemon.status, status);
    return child_errors(&daemon);
}

static const char *saved(const char *text, mode_t mode)
{
    char *path = test_text("%s/file", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), mode));
    return path;
}

static const char *check(const char *program, const char *config, const char *variable)
{
    return complaint_of(WORDS(test_built(program), "--check-config", "--config", config), variable,
                        0);
}

static const char *some_token(void)
{
    return test_text("lh1_%096d", 7);
}

TEST(secret_in_the_wrong_place_is_not_repeated)
{
    const char *server = test_built("bin/leakhound-server"), *empty = saved("", 0600);
    const char *const slips[] = {"--database " URL, "--keep-all=" URL, "host=a password='s3 cr@t'",
                                 "--keep-all=postgresql://h/x?password=s3/cr@t&user=u"};
    for (size_t i = 0; i < LH_COUNT(slips); i++) {
        const char *said = complaint_of(WORDS(server, "--check-config", slips[i]), NULL, 2);
        assert_contains(said, "xxxxxxx");
        assert_lacks(said, "s3");
        assert_lacks(said, "cr@t");
    }
    assert_contains(complaint_of(WORDS(server, "--check-config", "--config", empty),
                                 "LEAKHOUND_DATABASE_FILE=" URL, 2),
                    "cannot open postgresql://u:xxxxxxx@");
    assert_contains(complaint_of(WORDS(test_built("bin/leakhound-agent"), "--check-config",
                                       "--config", empty, "--server", some_token()),
                                 NULL, 2),
                    "xxxx' is not an address");
}

TEST(url_in_place_of_an_address_shows_no_part_of_its_password)
{
    const char *const slips[] = {"--advertise=postgresql://u:s3,cret@h/x",
                                 "--listen=postgresql://u:s3 cret@h/x",
                                 test_text("--listen=postgresql://u:s3%0400d@h/x", 0)};
    for (size_t i = 0; i < LH_COUNT(slips); i++) {
        const char *said = complaint_of(
            WORDS(test_built("bin/leakhound-server"), "--check-config", slips[i]), NULL, 2);
        assert_contains(said, "a URL is not an address");
        assert_lacks(said, "s3");
    }
}

TEST(file_that_shows_others_a_secret_gets_a_warning)
{
    static const char server[] = "bin/leakhound-server", agent[] = "bin/leakhound-agent";
    const char *empty = saved("", 0644);
    static const mode_t modes[] = {0600, 0640, 0604};
    for (size_t i = 0; i < LH_COUNT(modes); i++) {
        const char *url = saved(URL, modes[i]), *token = saved(some_token(), modes[i]);
        const char *said[] = {
            check(server, saved("database = " URL, modes[i]), NULL),
            check(server, saved("debuginfod = http://u:p@127.0.0.1:1", modes[i]), NULL),
            check(server, saved("database = postgresql://u:a b@h/x", modes[i]), NULL),
            check(server, saved("database = " URL, modes[i]), "LEAKHOUND_DATABASE=postgresql:///x"),
            check(server, empty, test_text("LEAKHOUND_DATABASE_FILE=%s", url)),
            check(agent, empty, test_text("LEAKHOUND_JOIN_TOKEN_FILE=%s", token))};
        for (size_t j = 0; j < LH_COUNT(said); j++)
            assert_int_equal(strstr(said[j], "is exposed") != NULL, modes[i] != 0600);
    }
    assert_string_equal(check(server, saved("database = postgresql://u@h:1/x", 0644), NULL), "");
    assert_string_equal(check(server, empty, "LEAKHOUND_DATABASE=" URL), "");
    const char *two = "debuginfod = http://u:p@127.0.0.1:1\ndebuginfod = http://u:p@127.0.0.1:2";
    const char *warning = strstr(check(server, saved(two, 0644), NULL), "is exposed");
    assert_non_null(warning);
    assert_lacks(warning + 1, "is exposed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_sets_options_and_a_flag_overrides_it),
        cmocka_unit_test(fault_in_the_file_stops_the_server_and_names_its_line),
        cmocka_unit_test(secret_in_the_wrong_place_is_not_repeated),
        cmocka_unit_test(url_in_place_of_an_address_shows_no_part_of_its_password),
        cmocka_unit_test(file_that_shows_others_a_secret_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
