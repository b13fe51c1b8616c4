// Revoking tokens and certificates, and the audit log, through the CLI.
#include <signal.h>

#include "server/store/audit.h"
#include "server/store/members.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"
#include "tests/support/postgres.h"

static struct site site;
static const char *home;

static struct lh_error *join(const char *token, const char *name, bool as_agent)
{
    struct lh_enrolment enrolment = {site.operator_credentials.server, token, name, as_agent};
    return lh_client_enrol(test_arena(), &enrolment, &(struct lh_credentials){0});
}

static struct lh_error *look(struct lh_credentials credentials)
{
    return ask_as(credentials, query_of(LH__QUERY__BODY_NODES));
}

static const char *output_of(const char *const *words)
{
    struct child cli = cli_run(home, words);
    if (cli.status)
        fail_msg("%s", child_errors(&cli));
    return child_output(&cli);
}

static void assert_ended_as_revoked(struct lh_client *client)
{
    struct lh_message *message;
    assert_fails(lh_client_receive(client, LH_MINUTE_MS, &message), LH_DENIED, "was revoked");
}

TEST(revocation_ends_idle_connections_and_outlives_a_kill)
{
    struct fake_agent agent = fake_agent_start(&site, "lost", NULL);
    struct fake_agent bystander = fake_agent_start(&site, "kept", NULL);
    struct lh_credentials person = site_join(&site, "viewer", "vera"), renewed = person;
    assert_ok(lh_client_renew(test_arena(), &renewed));
    struct lh_client *idle;
    assert_ok(lh_client_connect(&person, &idle));

    assert_contains(output_of(WORDS("access", "revoke", "lost")), "the agent lost");
    output_of(WORDS("access", "revoke", "vera"));
    assert_ended_as_revoked(agent.client);
    assert_ended_as_revoked(idle);
    assert_null(fake_agent_report(&bystander, report_new())->refused);
    lh_client_destroy(idle);
    fake_agent_stop(&agent);
    fake_agent_stop(&bystander);
    wait_until(strstr(output_of(WORDS("status")), "Not connected: kept\n"));

    site_restart(&site, SIGKILL);
    assert_fails(look(person), LH_DENIED, "was revoked");
    assert_fails(look(renewed), LH_DENIED, "was revoked");
    assert_fails(lh_client_renew(test_arena(), &agent.credentials), LH_DENIED, "was revoked");
    assert_contains(output_of(WORDS("access", "list", "vera")), "revoked by admin");
}

TEST(revoked_name_returns_only_with_a_later_token_and_old_certificates_stay_void)
{
    struct lh_credentials old = site_join(&site, "viewer", "rita");
    const char *earlier = site_token(&site, "viewer", NULL, 5);
    output_of(WORDS("access", "revoke", "rita"));
    assert_fails(join(earlier, "rita", false), LH_DENIED, "revoked after this token");
    assert_ok(look(site_join(&site, "viewer", "rita")));
    assert_fails(look(old), LH_DENIED, "was revoked");
    assert_fails(join(earlier, "rita", false), LH_DENIED, "revoked after this token");
}

TEST(revoked_person_loses_tokens_of_either_role_unless_one_is_named)
{
    site_join(&site, "viewer", "paula");
    const char *promotion = site_token(&site, "operator", "paula", 1);
    const char *namesake = site_token(&site, "agent", "paula", 1);
    output_of(WORDS("access", "revoke", "paula"));
    assert_fails(join(promotion, "paula", false), LH_DENIED, "token was revoked");
    assert_ok(join(namesake, "paula", true));

    site_join(&site, "operator", "dieter");
    const char *demotion = site_token(&site, "viewer", "dieter", 1);
    output_of(WORDS("access", "revoke", "dieter", "--role", "operator"));
    assert_ok(join(demotion, "dieter", false));
}

TEST(token_for_a_node_replaces_it_again_and_again_until_it_is_revoked)
{
    const char *named = site_token(&site, "agent", "phoenix", 9);
    for (int i = 0; i < 3; i++)
        assert_ok(join(named, "phoenix", true));
    output_of(WORDS("access", "revoke", "phoenix"));
    site_join(&site, "agent", "phoenix");
    assert_fails(join(named, "phoenix", true), LH_DENIED, "token was revoked");
}

/// As another server does, which this one learns of only at its next look.
static void revoke_in_the_store(const struct lh_identity *who)
{
    struct store *store;
    struct transaction tx = {0};
    struct stored_member member = {.who = *who};
    assert_ok(store_open(site.database, &store));
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_find_member(&tx, &member));
    member.void_until_unix_ms = member.joined_unix_ms;
    assert_ok(store_revoke_member(&tx, &member, "elsewhere"));
    assert_ok(transaction_commit(&tx));
    transaction_end(&tx);
    store_close(store);
}

TEST(operator_revoked_a_moment_ago_can_neither_let_in_nor_shut_out)
{
    struct lh_credentials hasty = site_join(&site, "operator", "hasty");
    Lh__Query *token = query_of(LH__QUERY__BODY_TOKEN);
    token->token->role = "operator";
    token->token->lifetime_ms = LH_HOUR_MS;
    Lh__Query *revenge = query_of(LH__QUERY__BODY_ACCESS_REVOKE);
    revenge->access_revoke->name = "admin";
    assert_ok(ask_as(hasty, token));
    revoke_in_the_store(&(struct lh_identity){LH_ROLE_OPERATOR, "hasty"});
    assert_fails(ask_as(hasty, token), LH_DENIED, "was revoked");
    assert_fails(ask_as(hasty, revenge), LH_DENIED, "was revoked");
}

TEST(revoked_operator_leaves_no_token_behind)
{
    const char *own_home = test_folder();
    struct lh_credentials operator= site_join(&site, "operator", "otto");
    assert_ok(lh_credentials_save(own_home, &operator));
    const char *token = cli_text(cli_ask(own_home, WORDS("token", "--role", "operator")), "token");
    assert_contains(output_of(WORDS("access", "revoke", "otto")), "1 token that otto");
    assert_fails(join(token, "back-door", false), LH_DENIED, "token was revoked");
}

TEST(replaced_node_is_shut_out)
{
    struct fake_agent old = fake_agent_start(&site, "rebuilt", NULL);
    assert_ok(join(site_token(&site, "agent", "rebuilt", 1), "rebuilt", true));
    assert_ended_as_revoked(old.client);
    fake_agent_stop(&old);
}

TEST(revocation_reaches_another_server_of_the_store)
{
    if (!store_location_is_url(site.database))
        skip(); // SQLite has one server
    struct site other = site_start_on(site.database);
    struct fake_agent agent = fake_agent_start(&other, "far", NULL);
    output_of(WORDS("access", "revoke", "far"));
    assert_ended_as_revoked(agent.client);
    fake_agent_stop(&agent);
    site_stop(&other);
}

TEST(token_is_listed_and_revoked_by_its_id_or_itself)
{
    json_t *made = cli_ask(home, WORDS("token", "--uses", "3"));
    const char *token = cli_text(made, "token"), *id = cli_text(made, "id");
    assert_ok(join(token, "listed", true));
    json_t *listed = cli_at(cli_ask(home, WORDS("token", "list")), "tokens.0");
    assert_string_equal(cli_text(listed, "id"), id);
    assert_int_equal(json_integer_value(cli_at(listed, "uses")), 1);
    assert_int_equal(json_integer_value(cli_at(listed, "uses_left")), 2);
    assert_contains(output_of(WORDS("token", "revoke", id)), id);
    assert_fails(join(token, "too-late", true), LH_DENIED, "token was revoked");

    token = site_token(&site, "agent", NULL, 1);
    output_of(WORDS("token", "revoke", token));
    assert_fails(join(token, "too-late", true), LH_DENIED, "token was revoked");
    struct child unknown = cli_run(home, WORDS("token", "revoke", "000000000000"));
    assert_contains(child_errors(&unknown), "no token has that id");
}

static json_t *newest(const char *action)
{
    return cli_at(cli_ask(home, WORDS("audit", "--action", action)), "entries.0");
}

TEST(audit_log_has_commands_failures_and_refusals_but_no_looks)
{
    output_of(WORDS("trigger", "add", "big", "--service", "shop", "--above", "1G"));
    json_t *entry = newest("trigger");
    assert_string_equal(cli_text(entry, "action"), "trigger add");
    assert_string_equal(cli_text(entry, "who"), "admin");
    assert_string_equal(cli_text(entry, "address"), "127.0.0.1");
    assert_string_equal(cli_text(entry, "outcome"), "done");
    assert_contains(cli_text(entry, "details"), "service=shop");
    assert_contains(cli_text(entry, "details"), "action=snapshot");

    cli_run(home, WORDS("schedule", "remove", "a' OR 1=1 --"));
    assert_string_equal(cli_text(newest("schedule remove"), "outcome"), "failed");

    assert_fails(ask_as(site_join(&site, "viewer", "nosy"), query_of(LH__QUERY__BODY_SNAPSHOT)),
                 LH_DENIED, "needs operator");
    assert_contains(output_of(WORDS("audit", "--refused", "--who", "nosy")), "snapshot: nosy has");
    wait_until(strstr(output_of(WORDS("audit", "--refused", "--action", "join")), "was revoked"));
    assert_null(newest("nodes"));
}

TEST(audit_log_has_what_a_job_commands)
{
    struct fake_agent agent = fake_agent_start(&site, "holder", NULL);
    Lh__Report *report = report_new();
    report->triggers = &(Lh__TriggerHolding)LH__TRIGGER_HOLDING__INIT;
    agent.serves_files = true;
    fake_agent_report(&agent, report);
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = fake_agent_expect(&agent, LH__ENVELOPE__BODY_COMMAND)->command->id;
    fake_agent_answer(&agent, &result);
    wait_until(newest("trigger send"));
    assert_string_equal(cli_text(newest("trigger send"), "role"), "job");
    fake_agent_stop(&agent);
}

TEST(no_secret_reaches_the_audit_log_or_the_servers)
{
    const char *token = site_token(&site, "agent", NULL, 1);
    const char *secret = test_text("%.32s", token + strlen("lh1_"));
    output_of(WORDS("notify", "add", "desk", "--webhook", "http://127.0.0.1:1/hush-hush"));
    cli_run(home, WORDS("notify", "add", "bad", "--webhook", "ftp://127.0.0.1:1/hush-hush"));
    cli_run(home, WORDS("notify", "test", "desk"));
    assert_string_equal(cli_text(newest("notify test"), "outcome"), "failed");
    cli_run(home, WORDS("notify", "remove", "http://127.0.0.1:1/hush-hush"));
    cli_run(home, WORDS("token", "revoke", test_text("%.60s", token)));
    cli_run(home, WORDS("access", "revoke", token));
    assert_ok(join(token, "discreet", true));
    assert_fails(join(token, "indiscreet", true), LH_DENIED, "used up");
    const char *texts[] = {output_of(WORDS("audit", "--limit", "0", "--json")),
                           output_of(WORDS("token", "list", "--json")), child_errors(&site.server)};
    assert_contains(texts[0], "name=desk");
    for (size_t i = 0; i < LH_COUNT(texts); i++) {
        assert_lacks(texts[i], secret);
        assert_lacks(texts[i], "hush-hush");
        assert_lacks(texts[i], "PRIVATE KEY");
    }
}

TEST(flood_of_refusals_cannot_push_commands_out_of_the_audit_log)
{
    struct store *store;
    struct transaction tx = {0};
    Lh__AuditEntry entry = LH__AUDIT_ENTRY__INIT;
    assert_ok(store_open(test_store_location(), &store));
    assert_ok(store_begin_write(store, &tx));
    for (int i = 0; i < 10; i++) {
        entry.action = i ? "refusal" : "command";
        entry.time_unix_ms = i;
        struct audit_place place = {.series = i ? AUDIT_REFUSALS : AUDIT_COMMANDS};
        assert_ok(store_add_audit(&tx, &entry, 3, &place));
    }
    Lh__AuditReply kept = LH__AUDIT_REPLY__INIT;
    assert_ok(store_list_audit(&tx, test_arena(), &(Lh__AuditQuery)LH__AUDIT_QUERY__INIT, &kept));
    transaction_end(&tx);
    store_close(store);
    assert_int_equal(kept.n_entries, 4);
    assert_int_equal(kept.entries[2]->time_unix_ms, 7);
    assert_string_equal(kept.entries[3]->action, "command");
}

TEST(first_operator_gets_new_credentials_when_revoked)
{
    struct lh_credentials copy = site.operator_credentials;
    cli_run(home, WORDS("access", "revoke", "admin"));
    assert_fails(look(copy), LH_DENIED, "was revoked");
    wait_until(cli_run(home, WORDS("nodes")).status == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(revocation_ends_idle_connections_and_outlives_a_kill),
        cmocka_unit_test(
            revoked_name_returns_only_with_a_later_token_and_old_certificates_stay_void),
        cmocka_unit_test(revoked_person_loses_tokens_of_either_role_unless_one_is_named),
        cmocka_unit_test(token_for_a_node_replaces_it_again_and_again_until_it_is_revoked),
        cmocka_unit_test(operator_revoked_a_moment_ago_can_neither_let_in_nor_shut_out),
        cmocka_unit_test(revoked_operator_leaves_no_token_behind),
        cmocka_unit_test(replaced_node_is_shut_out),
        cmocka_unit_test(revocation_reaches_another_server_of_the_store),
        cmocka_unit_test(token_is_listed_and_revoked_by_its_id_or_itself),
        cmocka_unit_test(audit_log_has_commands_failures_and_refusals_but_no_looks),
        cmocka_unit_test(audit_log_has_what_a_job_commands),
        cmocka_unit_test(no_secret_reaches_the_audit_log_or_the_servers),
        cmocka_unit_test(flood_of_refusals_cannot_push_commands_out_of_the_audit_log),
        cmocka_unit_test(first_operator_gets_new_credentials_when_revoked),
    };
    site = site_start_with("log-level = debug");
    home = test_text("%s/operator", site.state);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
