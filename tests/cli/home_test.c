#include "cli/remote/home.h"
#include "tests/support/check.h"

static void save_login(const char *folder, const char *server)
{
    struct lh_credentials credentials = {.server = server,
                                         .authority = "authority",
                                         .certificate = "-----END CERTIFICATE-----\n",
                                         .key = "PRIVATE KEY-----\n"};
    assert_ok(lh_credentials_save(folder, &credentials));
}

static const char *server_of(const struct home *home)
{
    struct lh_credentials credentials;
    assert_ok(home_credentials(test_arena(), home, &credentials));
    return credentials.server;
}

TEST(the_machines_own_server_answers_only_those_with_no_login_or_named_home)
{
    setenv("LEAKHOUND_HOME", test_folder(), true);
    struct home home;
    assert_ok(home_find(test_arena(), &home));
    assert_null(home.system);
    assert_fails(home_credentials(test_arena(), &home, &(struct lh_credentials){0}), LH_UNAVAILABLE,
                 "there is no server to ask");
    home.system = test_folder();
    save_login(home.system, "127.0.0.1:1");
    assert_string_equal(server_of(&home), "127.0.0.1:1");
    save_login(home.login, "127.0.0.1:2");
    assert_string_equal(server_of(&home), "127.0.0.1:2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_machines_own_server_answers_only_those_with_no_login_or_named_home),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
