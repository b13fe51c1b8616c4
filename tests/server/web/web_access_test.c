#include <signal.h>

#include "base/file.h"
#include "server/store/database/database.h"
#include "server/store/passes.h"
#include "tests/server/web/https_client.h"

static struct site site;
static struct https_server web;

static int status_of(const char *line, const char *headers)
{
    return https_ask(web, line, headers).status;
}

static void assert_turned_away(const char *line, const char *headers, const char *words)
{
    struct https_reply reply = https_ask(web, line, headers);
    assert_int_equal(reply.status, 401);
    assert_contains(reply.body, words);
    assert_null(https_header(reply, "Set-Cookie"));
}

static const char *link_of(struct lh_credentials person, const char *view)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_WEB_LINK);
    query->web_link->view = (char *)view;
    struct lh_client *client;
    Lh__Answer *answer = NULL;
    assert_ok(lh_client_connect(&person, &client));
    assert_ok(lh_client_ask(client, test_arena(), query, &answer));
    lh_client_destroy(client);
    return answer->web_link->url;
}

static const char *get(const char *link)
{
    return test_text("GET %s", strstr(link, "/login"));
}

static int64_t count_audited(const char *who, const char *action, bool is_refused)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_AUDIT);
    query->audit->who = (char *)who;
    query->audit->action = (char *)action;
    LH_PB_SET(query->audit, refused, is_refused);
    return site_ask(&site, query)->audit->entries_total;
}

/// Behind the server's back.
static void change_store(const char *sql)
{
    struct database *database;
    assert_ok(database_open(site.database, true, &database));
    assert_ok(database_script(database, sql));
    database_close(database);
}

TEST(nothing_but_health_is_served_without_credentials)
{
    assert_string_equal(https_ask(web, "GET /healthz", "").body, "ok\n");
    assert_string_equal(https_ask(web, "GET /readyz", "").body, "ready\n");
    static const char *const lines[] = {"GET /",
                                        "GET /assets/main.js",
                                        "GET /session",
                                        "GET /api/v1/status",
                                        "GET /metrics",
                                        "GET /api/v1/openapi.json",
                                        "GET /healthz/../session",
                                        "POST /logout",
                                        "POST /api/v1/token/create"};
    for (size_t i = 0; i < LH_COUNT(lines); i++)
        assert_turned_away(lines[i], HTTPS_JSON, "\"code\": \"unauthenticated\"");
    assert_turned_away("GET /findings/1", "Accept: text/html\r\n", "<pre>leakhound web</pre>");
}

TEST(readiness_fails_with_the_store_and_health_does_not)
{
    change_store("ALTER TABLE setting RENAME TO mislaid");
    struct https_reply reply = https_ask(web, "GET /readyz", "");
    int health = status_of("GET /healthz", "");
    change_store("ALTER TABLE mislaid RENAME TO setting");
    assert_int_equal(reply.status, 503);
    assert_lacks(reply.body, "setting");
    assert_int_equal(health, 200);
    assert_int_equal(status_of("GET /readyz", ""), 200);
}

TEST(link_logs_in_once_as_whoever_asked_and_leads_to_its_view)
{
    const char *link = link_of(site_join(&site, "viewer", "vera"), "/services/a%26b?x=1&y=2");
    assert_int_equal(status_of(test_text("HEAD %s", strstr(link, "/login")), ""), 204);
    struct https_reply reply = https_ask(web, get(link), "");
    assert_int_equal(reply.status, 303);
    assert_string_equal(https_header(reply, "Location"), "/services/a%26b?x=1&y=2");
    const char *cookie = https_header(reply, "Set-Cookie");
    assert_ptr_equal(strstr(cookie, "__Host-"), cookie);
    assert_contains(cookie, "; Path=/; Max-Age=86400; Secure; HttpOnly; SameSite=Lax");
    const char *session = test_text("Cookie: %.*s\r\n", (int)strcspn(cookie, ";"), cookie);
    assert_contains(https_ask(web, "GET /session", session).body,
                    "\"name\": \"vera\", \"role\": \"viewer\"");
    assert_int_equal(status_of("GET /api/v1/audit", session), 403);
    assert_int_equal(count_audited("vera", "login", false), 1);

    assert_turned_away(get(link), "", "has been used");
    reply = https_ask(web, get(link), session);
    assert_int_equal(reply.status, 303);
    assert_null(https_header(reply, "Set-Cookie"));
}

TEST(link_never_leads_to_another_server)
{
    const char *link = link_of(site.operator_credentials, NULL);
    assert_int_equal(status_of(test_text("%s&next=//elsewhere.test", get(link)), ""), 400);
    assert_string_equal(https_header(https_ask(web, get(link), ""), "Location"), "/");
}

TEST(page_is_served_at_every_view_and_its_files_under_assets)
{
    const char *session = https_log_in(web, link_of(site.operator_credentials, NULL));
    struct https_reply page = https_ask(web, "GET /nodes/a/1?since=1d", session);
    assert_contains(https_header(page, "Content-Type"), "text/html");
    assert_string_equal(page.body, https_ask(web, "GET /assets/index.html", session).body);
    struct https_reply script = https_ask(web, "HEAD /assets/main.js", session);
    assert_contains(https_header(script, "Content-Type"), "text/javascript");
    assert_string_equal(script.body, "");
    assert_int_equal(status_of("GET /assets/../CMakeLists.txt", session), 404);
    assert_int_equal(status_of("GET /api/v2/status", session), 404);
    assert_int_equal(status_of("POST /", test_text(HTTPS_JSON "%s", session)), 405);
}

TEST(browser_keeps_a_file_of_the_page_until_it_changes)
{
    const char *session = https_log_in(web, link_of(site.operator_credentials, NULL));
    struct https_reply script = https_ask(web, "GET /assets/main.js", session);
    assert_string_equal(https_header(script, "Cache-Control"), "private, no-cache");
    const char *if_changed = test_text("If-None-Match: %s\r\n", https_header(script, "ETag"));
    const char *headers = test_text("%s%s", if_changed, session);
    assert_int_equal(status_of("GET /assets/main.js", headers), 304);
    assert_int_equal(status_of("GET /assets/api.js", headers), 200);
    assert_int_equal(status_of("GET /assets/main.js", if_changed), 401);
}

TEST(link_and_session_expire)
{
    struct lh_credentials person = site_join(&site, "viewer", "late");
    const char *session = https_log_in(web, link_of(person, NULL)), *link = link_of(person, NULL);
    change_store("UPDATE pass SET expires_ms = expires_ms - 300001 WHERE name = 'late'");
    assert_turned_away(get(link), "", "has expired");
    assert_int_equal(status_of("GET /session", session), 200);
    change_store("UPDATE pass SET expires_ms = expires_ms - 86100000 WHERE name = 'late'");
    assert_turned_away("GET /session", session, "session has ended");
}

TEST(logging_out_ends_that_session_only)
{
    const char *one = https_log_in(web, link_of(site.operator_credentials, NULL));
    const char *other = https_log_in(web, link_of(site.operator_credentials, NULL));
    assert_int_equal(status_of("GET /logout", one), 405);
    struct https_reply reply = https_ask(web, "POST /logout", test_text(HTTPS_JSON "%s", one));
    assert_contains(https_header(reply, "Set-Cookie"), "=; Path=/; Max-Age=0;");
    assert_turned_away("GET /session", one, "session has ended");
    assert_int_equal(status_of("GET /session", other), 200);
}

TEST(only_the_newest_links_of_a_name_are_kept)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_WEB_LINK);
    Lh__WebLinkReply *first = site_ask(&site, query)->web_link, *last = NULL;
    wait_until(site_ask(&site, query)->web_link->expires_unix_ms > first->expires_unix_ms);
    for (int i = 0; i < 2 * MOST_PASSES_OF_A_KIND; i++)
        last = site_ask(&site, query)->web_link;
    assert_turned_away(get(first->url), "", "has expired");
    assert_int_equal(status_of(get(last->url), ""), 303);
}

TEST(malformed_command_of_a_viewer_is_refused_on_record)
{
    const char *viewer = https_bearer(https_token(&site, "viewer", "slip", LH_HOUR_MS)->token);
    const char *boss = https_bearer(https_token(&site, "operator", "boss", LH_HOUR_MS)->token);
    const char *command = "POST /api/v1/schedule/remove"; // it lacks the name
    assert_int_equal(status_of(command, test_text("%s" HTTPS_JSON, viewer)), 403);
    assert_int_equal(count_audited("slip", "schedule remove", true), 1);
    assert_int_equal(status_of(command, test_text("%s" HTTPS_JSON, boss)), 400);
    assert_int_equal(status_of("GET /api/v1/leaks?servce=a", viewer), 400);
    assert_int_equal(count_audited("slip", NULL, true), 1);
}

TEST(token_has_its_role_and_is_audited_by_its_name)
{
    const char *viewer = https_bearer(https_token(&site, "viewer", "eye", LH_HOUR_MS)->token);
    const char *bot = https_bearer(https_token(&site, "operator", "bot", LH_HOUR_MS)->token);
    assert_contains(https_ask(web, "GET /api/v1/status", viewer).body, "\"user\": \"eye\"");
    const char *command = "POST /api/v1/token/create";
    assert_int_equal(status_of(command, test_text(HTTPS_JSON "%s", viewer)), 403);
    assert_int_equal(status_of(command, test_text(HTTPS_JSON "%s", bot)), 200);
    assert_int_equal(count_audited("eye", "token create", true), 1);
    assert_int_equal(count_audited("bot", "token create", false), 1);
    assert_int_equal(status_of("GET /api/v1/web/link", bot), 404);
}

TEST(token_ends_when_it_expires_or_is_revoked)
{
    Lh__TokenReply *brief = https_token(&site, "viewer", "brief", 1);
    wait_until(lh_now_unix_ms() > brief->expires_unix_ms);
    assert_turned_away("GET /session", https_bearer(brief->token), "expired at");

    Lh__TokenReply *token = https_token(&site, "viewer", "lost", LH_HOUR_MS);
    assert_int_equal(status_of("GET /session", https_bearer(token->token)), 200);
    Lh__Query *revoke = query_of(LH__QUERY__BODY_TOKEN_REVOKE);
    revoke->token_revoke->id = token->id;
    assert_true(site_ask(&site, revoke)->token_revoke->api);
    for (int i = 0; i < 3; i++)
        assert_turned_away("GET /session", https_bearer(token->token), "was revoked");
    // Notes are written in order, so a later one shows that no repeat is on its way.
    const char *last = https_bearer(https_token(&site, "viewer", "last", 1)->token);
    wait_until(status_of("GET /session", last) == 401);
    wait_until(count_audited("last", NULL, true));
    assert_int_equal(count_audited("lost", "web request", true), 1);
}

TEST(no_secret_serves_as_one_of_another_kind)
{
    const char *token = https_token(&site, "operator", "kinds", LH_HOUR_MS)->token;
    const char *code = strchr(link_of(site.operator_credentials, NULL), '=') + 1;
    const char *header = https_log_in(web, link_of(site.operator_credentials, NULL));
    const char *at = strstr(header, "lhsession_");
    const char *session = test_text("%.*s", (int)strcspn(at, "\r"), at);
    const char *const not_tokens[] = {site_token(&site, "operator", "kinds", 1), code, session};
    for (size_t i = 0; i < LH_COUNT(not_tokens); i++)
        assert_turned_away("GET /session", https_bearer(not_tokens[i]), "no API token");
    assert_turned_away("GET /session", test_text("%.*s%s\r\n", (int)(at - header), header, code),
                       "session has ended");
    assert_turned_away(test_text("GET /login?code=%s", session), "", "has been used");

    struct lh_enrolment enrolment = {site.operator_credentials.server, not_tokens[0], "kinds",
                                     false};
    change_store("UPDATE token SET is_api = 1 - is_api WHERE name = 'kinds'");
    assert_fails(lh_client_enrol(test_arena(), &enrolment, &(struct lh_credentials){0}), LH_DENIED,
                 "does not know this token");
    assert_turned_away("GET /session", https_bearer(token), "does not know this token");
}

TEST(revoking_a_name_ends_its_sessions_links_and_tokens)
{
    struct lh_credentials ada = site_join(&site, "operator", "ada");
    const char *session = https_log_in(web, link_of(ada, NULL)), *link = link_of(ada, NULL);
    const char *own = https_bearer(https_token(&site, "viewer", "ada", LH_HOUR_MS)->token);
    Lh__Query *revoke = query_of(LH__QUERY__BODY_ACCESS_REVOKE);
    revoke->access_revoke->name = "ada";
    site_ask(&site, revoke);
    const char *anew = https_bearer(https_token(&site, "operator", "ada", LH_HOUR_MS)->token);
    assert_turned_away("GET /session", session, "ada was revoked");
    assert_turned_away(get(link), "", "ada was revoked");
    assert_turned_away("GET /session", own, "was revoked");
    assert_int_equal(status_of("GET /api/v1/audit", anew), 200);
}

TEST(session_outlasts_a_restart_at_the_same_url_and_serves_on_any_server)
{
    const char *session = https_log_in(web, link_of(site.operator_credentials, NULL));
    struct site other = site_start_on(strstr(site.database, "://") ? site.database : NULL);
    struct https_reply reply = https_ask(https_server_of(&other), "GET /session", session);
    site_stop(&other);
    if (strstr(site.database, "://"))
        assert_int_equal(reply.status, 200);
    else // another fleet, whose cookie has another name and so does not replace this one
        assert_contains(reply.body, "not logged in");
    site_restart(&site, SIGTERM);
    // Another test may have been given the port meanwhile.
    if (!strstr(child_errors(&site.server), "is taken"))
        assert_string_equal(https_server_of(&site).url, web.url);
    web = https_server_of(&site);
    assert_int_equal(status_of("GET /session", session), 200);
}

TEST(no_secret_reaches_a_log_or_the_store)
{
    const char *token = https_token(&site, "operator", "careless", LH_HOUR_MS)->token;
    const char *link = link_of(site.operator_credentials, NULL);
    const char *session = https_log_in(web, link);
    LH_AUTO(https_close) struct https_connection connection = https_connect(web);
    https_write(&connection, https_request("POST /api/v1/access/revoke",
                                           test_text(HTTPS_JSON "%s", https_bearer(token)),
                                           test_text("{\"name\": \"%s\"}", token)));
    assert_int_equal(https_read(&connection).status, 400);
    const char *audit = https_ask(web, "GET /api/v1/audit?limit=0", session).body;
    assert_contains(audit, "name=lhapi_xxxx");
    struct lh_bytes log = {0};
    if (!strstr(site.database, "://"))
        assert_ok(lh_file_read(test_arena(), test_text("%s-wal", site.database), LH_GIB, &log));
    const char *const secrets[] = {token, strchr(link, '=') + 1, strstr(session, "lhsession_")};
    for (size_t i = 0; i < LH_COUNT(secrets); i++) {
        const char *part = test_text("%.40s", secrets[i]);
        assert_lacks(audit, part);
        assert_lacks(child_errors(&site.server), part);
        assert_true(!log.len || !memmem(log.data, log.len, part, strlen(part)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_but_health_is_served_without_credentials),
        cmocka_unit_test(readiness_fails_with_the_store_and_health_does_not),
        cmocka_unit_test(link_logs_in_once_as_whoever_asked_and_leads_to_its_view),
        cmocka_unit_test(link_never_leads_to_another_server),
        cmocka_unit_test(page_is_served_at_every_view_and_its_files_under_assets),
        cmocka_unit_test(browser_keeps_a_file_of_the_page_until_it_changes),
        cmocka_unit_test(link_and_session_expire),
        cmocka_unit_test(logging_out_ends_that_session_only),
        cmocka_unit_test(only_the_newest_links_of_a_name_are_kept),
        cmocka_unit_test(malformed_command_of_a_viewer_is_refused_on_record),
        cmocka_unit_test(token_has_its_role_and_is_audited_by_its_name),
        cmocka_unit_test(token_ends_when_it_expires_or_is_revoked),
        cmocka_unit_test(no_secret_serves_as_one_of_another_kind),
        cmocka_unit_test(revoking_a_name_ends_its_sessions_links_and_tokens),
        cmocka_unit_test(session_outlasts_a_restart_at_the_same_url_and_serves_on_any_server),
        cmocka_unit_test(no_secret_reaches_a_log_or_the_store),
    };
    site = site_start_with("log-level = debug\n");
    web = https_server_of(&site);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
