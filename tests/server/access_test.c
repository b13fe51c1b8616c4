#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "proto/token.h"
#include "tests/server/site.h"

static struct site site;

static struct lh_error *join(const char *token, const char *name, bool as_agent)
{
    struct lh_enrolment enrolment = {site.operator_credentials.server, token, name, as_agent};
    struct lh_credentials credentials;
    return lh_client_enrol(test_arena(), &enrolment, &credentials);
}

TEST(token_works_only_as_often_as_it_allows)
{
    const char *token = site_token(&site, "agent", NULL, 2);
    assert_ok(join(token, "counted-1", true));
    assert_ok(join(token, "counted-2", true));
    assert_fails(join(token, "counted-3", true), LH_DENIED, "used up");
}

TEST(expired_token_is_refused)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOKEN);
    query->token->role = "agent";
    query->token->lifetime_ms = 1;
    Lh__TokenReply *reply = site_ask(&site, query)->token;
    wait_until(lh_now_unix_ms() > reply->expires_unix_ms);
    assert_fails(join(reply->token, "late", true), LH_DENIED, "expired");
}

TEST(guessed_secret_is_refused)
{
    struct lh_token token;
    assert_ok(lh_token_parse(site_token(&site, "agent", NULL, 1), &token));
    token.secret[0] ^= 1;
    assert_fails(join(lh_token_format(&token).text, "guess", true), LH_DENIED, "does not know");
}

TEST(token_of_the_wrong_kind_is_refused_and_not_used_up)
{
    const char *token = site_token(&site, "agent", NULL, 1);
    assert_fails(join(token, "kind", false), LH_DENIED, "for a node");
    assert_ok(join(token, "kind", true));
    assert_fails(join(site_token(&site, "viewer", NULL, 1), "kind-2", true), LH_DENIED,
                 "for a person");
}

TEST(name_of_a_node_can_be_taken_over_only_with_a_token_for_it)
{
    const char *shared = site_token(&site, "agent", NULL, 5);
    assert_ok(join(shared, "taken", true));
    assert_fails(join(shared, "taken", true), LH_DENIED, "has joined already");
    const char *named = site_token(&site, "agent", "taken", 1);
    assert_fails(join(named, "another", true), LH_DENIED, "only for the name taken");
    assert_ok(join(named, "taken", true));
}

TEST(no_token_gives_the_role_of_the_server)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOKEN);
    query->token->role = "server";
    query->token->lifetime_ms = LH_HOUR_MS;
    Lh__Answer *answer;
    assert_fails(lh_client_ask(site.operator_client, test_arena(), query, &answer), LH_USAGE,
                 "agent, viewer or operator");
}

TEST(agent_may_not_query)
{
    assert_fails(ask_as(site_join(&site, "agent", "nosy"), query_of(LH__QUERY__BODY_PS)), LH_DENIED,
                 "leakhound login");
}

TEST(person_may_not_report)
{
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPORT;
    envelope.report = report_new();
    struct lh_client *client;
    struct lh_message *message;
    assert_ok(lh_client_connect(&site.operator_credentials, &client));
    lh_client_send(client, &envelope);
    assert_fails(lh_client_receive(client, LH_MINUTE_MS, &message), LH_DENIED, "only for queries");
    lh_client_destroy(client);
}

struct stranger {
    struct lh_link *link;
    struct lh_error *refusal;
};

static void ask_for_status(void *stranger)
{
    Lh__Request request = LH__REQUEST__INIT;
    request.query = packed_query(query_of(LH__QUERY__BODY_STATUS));
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REQUEST;
    envelope.request = &request;
    lh_link_send(((struct stranger *)stranger)->link, &envelope);
}

static void hang_up(void *stranger, struct lh_message *message)
{
    lh_message_destroy(message);
    lh_link_close(((struct stranger *)stranger)->link);
}

static void keep_refusal(void *stranger, struct lh_error *why)
{
    ((struct stranger *)stranger)->refusal = why;
}

TEST(peer_with_no_certificate_is_told_how_to_join)
{
    static const struct lh_link_events events = {ask_for_status, hang_up, NULL, keep_refusal, NULL};
    struct lh_fingerprint authority;
    struct lh_tls *tls;
    struct stranger stranger = {0};
    uv_loop_t loop;
    assert_ok(lh_certificate_fingerprint(site.operator_credentials.authority, &authority));
    assert_ok(lh_tls_create_newcomer(&authority, &tls));
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_ok(lh_link_dial(&loop, tls, site.operator_credentials.server, &events, &stranger,
                           &stranger.link));
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    lh_tls_destroy(tls);
    assert_fails(stranger.refusal, LH_DENIED, "certificate is needed");
}

TEST(certificate_of_another_fleet_is_refused)
{
    struct site other = site_start();
    struct lh_credentials foreign = other.operator_credentials;
    foreign.server = site.operator_credentials.server;
    foreign.authority = site.operator_credentials.authority;
    assert_fails(ask_as(foreign, query_of(LH__QUERY__BODY_STATUS)), LH_DENIED, "certificate");
    assert_ok(ask_as(site.operator_credentials, query_of(LH__QUERY__BODY_STATUS)));
    site_stop(&other);
}

TEST(credentials_outlive_a_restart)
{
    struct lh_credentials person = site_join(&site, "operator", "olga");
    site_restart(&site, SIGTERM);
    assert_ok(ask_as(person, query_of(LH__QUERY__BODY_STATUS)));
}

TEST(newer_connection_of_a_node_replaces_the_older)
{
    struct fake_agent older = fake_agent_start(&site, "twice", NULL);
    struct fake_agent newer = {.credentials = older.credentials};
    fake_agent_connect(&newer);
    struct lh_message *message;
    assert_fails(lh_client_receive(older.client, LH_MINUTE_MS, &message), LH_DISPLACED,
                 "another agent connected as twice");
    fake_agent_stop(&older);
    Lh__Query *query = query_of(LH__QUERY__BODY_NODES);
    query->nodes->select->node = "twice";
    assert_true(site_ask(&site, query)->nodes->nodes[0]->connected);
    fake_agent_stop(&newer);
    wait_until(!site_ask(&site, query)->nodes->nodes[0]->connected);
}

TEST(secrets_are_private_and_tokens_are_kept_only_as_hashes)
{
    struct lh_token token;
    const char *text = site_token(&site, "agent", NULL, 1);
    assert_ok(lh_token_parse(text, &token));
    const char *files[] = {"leakhound.db", "leakhound.db-wal", "operator/identity.pem"};
    bool has_file = !strstr(site.database, "://");
    for (size_t i = has_file ? 0 : 2; i < LH_COUNT(files); i++) {
        const char *path = test_text("%s/%s", site.state, files[i]);
        struct stat status;
        struct lh_bytes bytes;
        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(status.st_mode & 077, 0);
        assert_ok(lh_file_read(test_arena(), path, LH_GIB, &bytes));
        assert_null(memmem(bytes.data, bytes.len, token.secret, sizeof token.secret));
    }
    assert_lacks(child_errors(&site.server), text);
}

TEST(second_server_on_one_state_folder_is_refused)
{
    struct child second = child_run(WORDS(test_built("bin/leakhound-server"), "--config=/dev/null",
                                          "--state", site.state, "--listen", "127.0.0.1:0"),
                                    (struct child_options){0});
    assert_int_equal(second.status, 1);
    assert_contains(child_errors(&second), "--state of its own");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(token_works_only_as_often_as_it_allows),
        cmocka_unit_test(expired_token_is_refused),
        cmocka_unit_test(guessed_secret_is_refused),
        cmocka_unit_test(token_of_the_wrong_kind_is_refused_and_not_used_up),
        cmocka_unit_test(name_of_a_node_can_be_taken_over_only_with_a_token_for_it),
        cmocka_unit_test(no_token_gives_the_role_of_the_server),
        cmocka_unit_test(agent_may_not_query),
        cmocka_unit_test(person_may_not_report),
        cmocka_unit_test(peer_with_no_certificate_is_told_how_to_join),
        cmocka_unit_test(certificate_of_another_fleet_is_refused),
        cmocka_unit_test(credentials_outlive_a_restart),
        cmocka_unit_test(newer_connection_of_a_node_replaces_the_older),
        cmocka_unit_test(secrets_are_private_and_tokens_are_kept_only_as_hashes),
        cmocka_unit_test(second_server_on_one_state_folder_is_refused),
    };
    site = site_start();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
