// The life of certificates, with the real server, agent and CLI.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "proto/client.h"
#include "server/store/access.h"
#include "tests/support/real_fleet.h"

static struct real_fleet fleet;

static struct lh_credentials credentials_in(const char *folder)
{
    struct lh_credentials credentials;
    assert_ok(lh_credentials_load(test_arena(), folder, &credentials));
    return credentials;
}

static struct lh_term term_in(const char *folder)
{
    struct lh_term term;
    assert_ok(lh_certificate_term(credentials_in(folder).certificate, &term));
    return term;
}

/// Replaces the folder's certificate by one that was issued this many days ago.
static void age(const char *folder, int days)
{
    struct store *store;
    struct transaction tx = {0};
    struct lh_authority authority = {0};
    assert_ok(store_open(test_text("%s/leakhound.db", fleet.state), &store));
    assert_ok(store_begin_read(store, &tx));
    assert_ok(store_get_authority(&tx, test_arena(), &authority));
    transaction_end(&tx);
    store_close(store);
    struct lh_credentials aged = credentials_in(folder);
    struct lh_identity holder;
    char *key, *request, *certificate;
    assert_ok(lh_certificate_identity(aged.certificate, &holder));
    assert_ok(lh_key_create(test_arena(), &key, &request));
    assert_ok(lh_authority_certify(test_arena(), &authority, request, &holder,
                                   term_in(folder).joined_unix_ms,
                                   lh_now_unix_ms() - days * LH_DAY_MS, &certificate));
    aged.key = key;
    aged.certificate = certificate;
    assert_ok(lh_credentials_update(folder, &aged));
}

static bool is_fresh(const char *folder)
{
    return term_in(folder).issued_unix_ms > lh_now_unix_ms() - LH_DAY_MS;
}

static unsigned mode_of(const char *folder, const char *name)
{
    struct stat status;
    assert_int_equal(stat(test_text("%s/%s", folder, name), &status), 0);
    return status.st_mode & ALLPERMS;
}

static struct child start_agent(const char *state, const char *option, const char *another)
{
    return child_start(WORDS(test_built("bin/leakhound-agent"), "--config=/dev/null", "--state",
                             state, "--address", state, option, another),
                       (struct child_options){0});
}

static const char *join_option(const char *name)
{
    return test_text("--join=%s",
                     cli_text(cli_ask(fleet.home, WORDS("token", "--name", name)), "token"));
}

static bool is_connected(const char *node)
{
    return json_is_true(
        cli_at(cli_ask(fleet.home, WORDS("nodes", "--node", node)), "nodes.0.connected"));
}

static const char *status_of(const struct real_fleet *asked)
{
    struct child cli = cli_run(asked->home, WORDS("status", "--json"));
    return child_output(&cli);
}

static void await_words(const struct child *child, const char *words)
{
    wait_until(strstr(child_errors(child), words));
}

static void stop(struct child *daemon)
{
    assert_int_equal(child_stop(daemon, SIGTERM), 0);
    assert_lacks(child_errors(daemon), "lh1_");
    assert_lacks(child_errors(daemon), "PRIVATE KEY");
}

static const char *log_in(const char *name)
{
    const char *home = test_folder();
    const char *token = cli_text(cli_ask(fleet.home, WORDS("token", "--role", "viewer")), "token");
    struct child login =
        cli_run(home, WORDS("login", "--server", fleet.address, "--token", token, "--name", name));
    assert_int_equal(login.status, 0);
    return home;
}

TEST(agent_renews_with_a_new_key_even_if_the_server_is_away_at_first)
{
    struct real_node node = real_node_join(&fleet, "ageing", "");
    stop(&node.agent);
    age(node.state, 200);
    const char *old_key = credentials_in(node.state).key;
    stop(&fleet.server);
    node.agent = start_agent(node.state, NULL, NULL);
    await_words(&node.agent, "cannot renew");
    real_fleet_restart(&fleet);
    await_words(&node.agent, "renewed this node's certificate");
    assert_true(is_fresh(node.state));
    assert_string_not_equal(credentials_in(node.state).key, old_key);
    assert_int_equal(mode_of(node.state, "identity.pem"), 0600);
    stop(&node.agent);
    real_node_restart(&node);
    stop(&node.agent);
}

TEST(expired_or_revoked_node_says_so_and_a_new_token_mends_it)
{
    struct real_node node = real_node_join(&fleet, "sleeper", "");
    stop(&node.agent);
    age(node.state, 400);
    node.agent = start_agent(node.state, NULL, NULL);
    await_words(&node.agent, "the certificate of sleeper expired at");
    await_words(&node.agent, "refused our certificate, as it has expired");
    stop(&node.agent);

    for (int round = 0; round < 2; round++) {
        node.agent = start_agent(node.state, join_option("sleeper"), "--name=sleeper");
        await_words(&node.agent, "connected to the server");
        cli_ask(fleet.home, WORDS("access", "revoke", "sleeper"));
        await_words(&node.agent, "was revoked");
        stop(&node.agent);
    }
}

TEST(person_renews_by_asking_and_is_told_of_an_expiry)
{
    const char *home = log_in("ada"), *login = test_text("%s/login", home);
    const char *young = credentials_in(login).certificate;
    cli_ask(home, WORDS("nodes"));
    assert_string_equal(credentials_in(login).certificate, young);
    age(login, 200);
    cli_ask(home, WORDS("nodes"));
    assert_true(is_fresh(login));
    assert_string_equal(cli_text(cli_ask(home, WORDS("status")), "role"), "viewer");
    age(login, 200);
    struct child backup = cli_run(home, WORDS("backup", test_text("%s/copy", home)));
    assert_contains(child_errors(&backup), "needs operator");
    assert_true(is_fresh(login));
    age(login, 400);
    struct child late = cli_run(home, WORDS("nodes"));
    assert_int_equal(late.status, 1);
    assert_contains(child_errors(&late), "the certificate of ada expired at");
}

/// A server whose certificates run out while the other tests run.
static struct {
    struct real_fleet fleet;
    struct lh_client *idle;
} brief;

static bool connects(const char *home, struct lh_client **client)
{
    struct lh_credentials credentials = credentials_in(home);
    struct lh_error *err = lh_client_connect(&credentials, client);
    Lh__Query query = LH__QUERY__INIT;
    query.body_case = LH__QUERY__BODY_STATUS;
    query.status = &(Lh__StatusQuery)LH__STATUS_QUERY__INIT;
    if (!err)
        err = lh_client_ask(*client, test_arena(), &query, &(Lh__Answer *){NULL});
    if (err) {
        lh_client_destroy(*client);
        *client = NULL;
    }
    lh_error_free(err);
    return !err;
}

TEST(certificates_last_as_long_as_the_server_is_told)
{
    static const char *const options[] = {"--certificate-life=3s", NULL};
    brief.fleet = (struct real_fleet){
        .state = test_folder(), .address = "127.0.0.1:0", .server_options = options};
    real_fleet_restart(&brief.fleet);
    brief.fleet.home = test_text("%s/operator", brief.fleet.state);
    struct lh_term term = term_in(brief.fleet.home);
    assert_int_equal(term.expires_unix_ms - term.issued_unix_ms, 3 * LH_SECOND_MS);
    wait_until(connects(brief.fleet.home, &brief.idle));
}

TEST(idle_connection_ends_with_its_certificate_and_the_server_outlives_its_own)
{
    assert_non_null(brief.idle);
    assert_fails(lh_client_receive(brief.idle, LH_MINUTE_MS, &(struct lh_message *){NULL}),
                 LH_UNAVAILABLE, "began with has expired");
    lh_client_destroy(brief.idle);
    wait_until(cli_run(brief.fleet.home, WORDS("nodes")).status == 0);
    stop(&brief.fleet.server);
}

TEST(server_whose_clock_was_far_ahead_is_reached_once_that_is_set_right)
{
    const char *sign = test_text("%s/ahead", test_folder());
    struct real_fleet own = real_fleet_start(NULL);
    stop(&own.server);
    assert_ok(lh_file_replace(sign, lh_bytes_of_text(""), 0600));
    own.server =
        child_start(WORDS(test_built("bin/leakhound-server"), "--config=/dev/null", "--state",
                          own.state, "--listen", own.address, "--ready-fd=1"),
                    (struct child_options){
                        .environment = WORDS(
                            test_text("LD_PRELOAD=%s", test_built("tests/libshifted_clock.so")),
                            test_text("SHIFT_CLOCK_SECONDS=%d", 30 * 24 * 60 * 60),
                            test_text("SHIFT_CLOCK_WHILE=%s", sign))});
    wait_until(*child_output(&own.server));
    struct child early = cli_run(own.home, WORDS("nodes"));
    assert_contains(child_errors(&early), "not valid yet");
    assert_int_equal(unlink(sign), 0);
    wait_until(cli_run(own.home, WORDS("nodes")).status == 0);
    stop(&own.server);
}

TEST(clone_is_kept_out_and_shown_until_it_has_a_name_of_its_own)
{
    struct real_node first = real_node_join(&fleet, "twin", "");
    struct real_node clone = {.name = "twin", .state = test_folder(), .options = ""};
    struct lh_credentials copied = credentials_in(first.state);
    assert_ok(lh_credentials_save(clone.state, &copied));
    real_node_restart(&clone);
    wait_until(strstr(status_of(&fleet), "Two agents have one identity: twin"));
    assert_lacks(child_errors(&clone.agent), "lost the server");
    assert_contains(child_errors(&first.agent), "another agent connected as twin");

    stop(&clone.agent);
    clone.agent = start_agent(clone.state, join_option("twin-2"), "--name=twin-2");
    wait_until(is_connected("twin-2") && is_connected("twin"));
    stop(&clone.agent);
    stop(&first.agent);
}

/// A root, and under it an RSA CA in ca.pem and ca.key.
static const char *make_company_authority(void)
{
    static const char script[] =
        "set -e; cd \"$0\"; umask 077; : > none.cnf; export OPENSSL_CONF=none.cnf\n"
        "ca='-nodes -addext basicConstraints=critical,CA:TRUE -days 30'\n"
        "openssl req -x509 $ca -newkey ed25519 -subj /CN=root -keyout root.key -out root.pem\n"
        "openssl req -x509 $ca -newkey rsa:2048 -subj /CN=issuing -keyout ca.key -out ca.pem"
        "  -CA root.pem -CAkey root.key\n"
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout web.key"
        "  -subj /OU=operator/CN=web -out web.pem -CA ca.pem -CAkey ca.key\n"
        "cat root.pem >> ca.pem\n";
    const char *folder = test_folder();
    struct child shell = child_run(WORDS("sh", "-c", script, folder), (struct child_options){0});
    if (shell.status)
        fail_msg("%s", child_errors(&shell));
    return folder;
}

static void issue_again(const char *company)
{
    static const char script[] =
        "set -e; cd \"$0\"; export OPENSSL_CONF=none.cnf\n"
        "openssl req -x509 -addext basicConstraints=critical,CA:TRUE -days 900 -key ca.key"
        "  -subj /CN=issuing -out ca.pem -CA root.pem -CAkey root.key\n";
    assert_int_equal(
        child_run(WORDS("sh", "-c", script, company), (struct child_options){0}).status, 0);
}

static const char *refusal_of_server(const char *state, const char *option, const char *another)
{
    struct child server =
        child_run(WORDS(test_built("bin/leakhound-server"), "--config=/dev/null", "--state", state,
                        "--listen=127.0.0.1:0", option, another),
                  (struct child_options){0});
    assert_int_not_equal(server.status, 0);
    return child_errors(&server);
}

static const char *text_of(const char *folder, const char *name)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), test_text("%s/%s", folder, name), LH_MIB, &bytes));
    return (const char *)bytes.data;
}

static void assert_foreign(const struct real_fleet *ours, struct lh_credentials foreign)
{
    const char *home = test_folder();
    foreign.server = ours->address;
    foreign.authority = credentials_in(ours->home).authority;
    assert_ok(lh_credentials_save(home, &foreign));
    struct child cli = cli_run(home, WORDS("nodes"));
    assert_int_equal(cli.status, 1);
    assert_contains(child_errors(&cli), "fleet");
}

TEST(operators_own_authority_serves_its_fleet_and_nothing_else_that_it_signs)
{
    const char *company = make_company_authority();
    const char *const *options = WORDS(test_text("--ca-certificate=%s/ca.pem", company),
                                       test_text("--ca-key=%s/ca.key", company));
    struct real_fleet ours = real_fleet_start(options), theirs = real_fleet_start(options);
    struct real_node node = real_node_join(&ours, "corporate", "");
    assert_contains(text_of(company, "ca.pem"), text_of(node.state, "ca.pem"));
    assert_contains(status_of(&ours), "The CA expires at");
    assert_foreign(&ours, credentials_in(theirs.home));
    assert_foreign(&ours, (struct lh_credentials){.certificate = text_of(company, "web.pem"),
                                                  .key = text_of(company, "web.key")});
    stop(&node.agent);
    stop(&theirs.server);

    const char *earlier = cli_text(cli_ask(ours.home, WORDS("token")), "token");
    stop(&ours.server);
    issue_again(company);
    real_fleet_restart(&ours);
    struct real_node latecomer = real_node_join(&ours, "latecomer", "");
    stop(&latecomer.agent);
    node.agent = start_agent(node.state, test_text("--join=%s", earlier), "--join-only");
    assert_int_equal(child_wait(&node.agent), 0);
    assert_contains(child_errors(&node.agent), "this node has already joined");
    assert_string_equal(text_of(node.state, "ca.pem"), text_of(company, "ca.pem"));
    stop(&ours.server);

    assert_contains(refusal_of_server(ours.state, NULL, NULL), "--ca-certificate");
    assert_contains(
        refusal_of_server(ours.state, options[0], test_text("--ca-key=%s/root.key", company)),
        "does not belong");
    assert_int_equal(chmod(test_text("%s/ca.key", company), 0640), 0);
    assert_contains(refusal_of_server(ours.state, options[0], options[1]), "chmod 600");
}

TEST(secret_in_a_file_that_others_can_read_is_refused)
{
    const char *home = log_in("careless");
    assert_int_equal(chmod(test_text("%s/login/identity.pem", home), 0644), 0);
    struct child cli = cli_run(home, WORDS("nodes"));
    assert_contains(child_errors(&cli), "chmod 600");

    const char *path = test_text("%s/daemon.conf", test_folder());
    const char *token = cli_text(cli_ask(fleet.home, WORDS("token")), "token");
    assert_ok(lh_file_replace(path, lh_bytes_of_text(test_text("join = %s", token)), 0644));
    struct child agent = child_run(
        WORDS(test_built("bin/leakhound-agent"), "--config", path, "--state", test_folder()),
        (struct child_options){0});
    assert_contains(child_errors(&agent), "chmod 600");
    assert_lacks(child_errors(&agent), token);
}

TEST(store_that_was_copied_carelessly_is_made_private_again)
{
    static const char *const files[] = {"leakhound.db", "leakhound.db-wal", "leakhound.db-shm"};
    child_stop(&fleet.server, SIGKILL);
    for (size_t i = 0; i < LH_COUNT(files); i++)
        assert_int_equal(chmod(test_text("%s/%s", fleet.state, files[i]), 0644), 0);
    real_fleet_restart(&fleet);
    for (size_t i = 0; i < LH_COUNT(files); i++)
        assert_int_equal(mode_of(fleet.state, files[i]), 0600);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(certificates_last_as_long_as_the_server_is_told),
        cmocka_unit_test(agent_renews_with_a_new_key_even_if_the_server_is_away_at_first),
        cmocka_unit_test(expired_or_revoked_node_says_so_and_a_new_token_mends_it),
        cmocka_unit_test(person_renews_by_asking_and_is_told_of_an_expiry),
        cmocka_unit_test(server_whose_clock_was_far_ahead_is_reached_once_that_is_set_right),
        cmocka_unit_test(clone_is_kept_out_and_shown_until_it_has_a_name_of_its_own),
        cmocka_unit_test(operators_own_authority_serves_its_fleet_and_nothing_else_that_it_signs),
        cmocka_unit_test(secret_in_a_file_that_others_can_read_is_refused),
        cmocka_unit_test(store_that_was_copied_carelessly_is_made_private_again),
        cmocka_unit_test(idle_connection_ends_with_its_certificate_and_the_server_outlives_its_own),
    };
    fleet = real_fleet_start(NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    stop(&fleet.server);
    return failures;
}
