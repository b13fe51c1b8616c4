// Real servers on PostgreSQL.
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/server/site.h"

static struct postgres *postgres;

static int set_up(LH_UNUSED void **state)
{
    postgres = postgres_start();
    return 0;
}

static struct child start_with(const char *url, const char *state, mode_t mode)
{
    char *path = test_text("%s/server.conf", test_folder());
    const char *text = test_text("listen = 127.0.0.1:0\ndatabase = %s\n", url);
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), mode));
    return child_start(WORDS(test_built("bin/leakhound-server"), "--config", path, "--state", state,
                             "--log-level", "debug", "--ready-fd", "1"),
                       (struct child_options){0});
}

static void check_refused(const char *url, int status, const char *words)
{
    struct child server = start_with(url, test_folder(), 0600);
    assert_int_equal(child_wait(&server), status);
    assert_contains(child_errors(&server), words);
    assert_lacks(child_errors(&server), "s3cret");
    assert_lacks(child_errors(&server), postgres->password);
}

TEST(bad_database_is_explained_and_no_password_is_shown)
{
    const char *host = test_text("127.0.0.1:%d", postgres->port);
    check_refused(test_text("mysql://u:s3cret@%s/x", host), 2, "line 2: database: expected");
    const char *const passwords[] = {"s3cret%zz", "s3cret@s3cret", "s3cret/s3cret", "1/s3cret"};
    for (size_t i = 0; i < LH_COUNT(passwords); i++)
        check_refused(test_text("postgresql://u:%s@%s/x", passwords[i], host), 2, "malformed");
    check_refused(test_text("postgresql://leakhound:s3cret@%s/x", host), 1, "authentication");
    check_refused(test_text("postgresql://u:s3cret@/x?host=%s", test_folder()), 1,
                  "cannot connect to PostgreSQL");

    const char *url = postgres_new_database(postgres);
    check_refused(test_text("%s_not", url), 1, "does not exist");
    postgres_ask(url, "CREATE TABLE migration (number bigint); INSERT INTO migration VALUES (99)");
    check_refused(url, 1, "schema 99 from a later release");

    const char *const slips[] = {url, test_text("--databse=%s", url)};
    for (size_t i = 0; i < LH_COUNT(slips); i++) {
        struct child server = child_run(WORDS(test_built("bin/leakhound-server"), slips[i]),
                                        (struct child_options){0});
        assert_int_equal(server.status, 2);
        assert_lacks(child_errors(&server), postgres->password);
    }
}

TEST(servers_that_start_at_once_share_one_authority_and_keep_no_file)
{
    const char *url = postgres_new_database(postgres);
    const char *states[] = {test_folder(), test_folder(), test_folder()};
    struct child servers[LH_COUNT(states)];
    struct lh_credentials credentials[LH_COUNT(states)];
    for (size_t i = 0; i < LH_COUNT(states); i++)
        servers[i] = start_with(url, states[i], i ? 0600 : 0644);
    for (size_t i = 0; i < LH_COUNT(states); i++) {
        wait_until(*child_output(&servers[i]) || child_has_ended(&servers[i]));
        assert_int_equal(child_stop(&servers[i], SIGTERM), 0);
        assert_int_equal(strstr(child_errors(&servers[i]), "chmod o=") != NULL, i == 0);
        assert_lacks(child_errors(&servers[i]), postgres->password);
        assert_int_equal(access(test_text("%s/leakhound.db", states[i]), F_OK), -1);
        assert_ok(lh_credentials_load(test_arena(), test_text("%s/operator", states[i]),
                                      &credentials[i]));
        assert_string_equal(credentials[i].authority, credentials[0].authority);
    }
}

TEST(server_stops_though_its_database_is_frozen)
{
    struct site site = site_start_on(postgres_new_database(postgres));
    struct fake_agent agent = fake_agent_start(&site, "node", NULL);
    postgres_freeze(postgres, true);
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPORT;
    envelope.report = report_new();
    lh_client_send(agent.client, &envelope);
    struct lh_message *message = NULL;
    struct lh_error *err = lh_client_receive(agent.client, LH_SECOND_MS / 4, &message);
    assert_non_null(err);
    lh_error_free(err);
    site_stop(&site);
    postgres_freeze(postgres, false);
    fake_agent_stop(&agent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_database_is_explained_and_no_password_is_shown),
        cmocka_unit_test(servers_that_start_at_once_share_one_authority_and_keep_no_file),
        cmocka_unit_test(server_stops_though_its_database_is_frozen),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
