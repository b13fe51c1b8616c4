#include <openssl/sha.h>

#include "base/text.h"
#include "server/web/exchange.h"
#include "tests/bench/fleet/fill.h"
#include "tests/server/web/https_client.h"

enum { MOST_CONNECTIONS = 4 };

// The second has a short timeout; the first has one longer than a test's patience.
static struct site site, hasty_site;
static struct https_server web, hasty;
static const char *bearer;

static const char *refusals(struct site *of)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_AUDIT);
    LH_PB_SET(query->audit, refused, true);
    Lh__AuditReply *audit = site_ask(of, query)->audit;
    const char *all = "";
    for (size_t i = 0; i < audit->n_entries; i++)
        all = test_text("%s%s: %s\n", all, audit->entries[i]->address, audit->entries[i]->result);
    return all;
}

static char *filler(size_t len)
{
    return memset(LH_NEW(test_arena(), char, len + 1), '1', len);
}

static int status_on(struct https_connection *connection, const char *request)
{
    https_write(connection, request);
    return https_read(connection).status;
}

static int status_of(const char *request)
{
    LH_AUTO(https_close) struct https_connection connection = https_connect(web);
    return status_on(&connection, request);
}

TEST(plaintext_and_old_tls_get_no_answer)
{
    LH_AUTO(https_close) struct https_connection plain = https_dial(web, NULL);
    const char *request = https_request("GET /healthz", "", "");
    assert_int_equal(send(plain.fd, request, strlen(request), 0), strlen(request));
    wait_until(https_has_ended(&plain));
    char answer[64] = "";
    recv(plain.fd, answer, sizeof answer - 1, 0);
    assert_lacks(answer, "HTTP");
    LH_AUTO(https_close) struct https_connection old = https_dial(web, NULL);
    assert_false(https_shake_hands(web, TLS1_2_VERSION, &old));
}

TEST(responses_forbid_inline_script_other_origins_frames_and_caches)
{
    const struct https_reply replies[] = {https_ask(web, "GET /", "Accept: text/html\r\n"),
                                          https_ask(web, "GET /", bearer),
                                          https_ask(web, "GET /api/v1/status", bearer)};
    for (size_t i = 0; i < LH_COUNT(replies); i++) {
        const char *policy = https_header(replies[i], "Content-Security-Policy");
        assert_contains(policy, "default-src 'none'; script-src 'self';");
        assert_contains(policy, "frame-ancestors 'none'");
        assert_lacks(policy, "unsafe");
        assert_string_equal(https_header(replies[i], "X-Content-Type-Options"), "nosniff");
        assert_string_equal(https_header(replies[i], "Cache-Control"), "no-store");
        assert_null(https_header(replies[i], "Access-Control-Allow-Origin"));
    }
    const char *style = strstr(replies[0].body, "<style>") + strlen("<style>");
    uint8_t hash[SHA256_DIGEST_LENGTH], digits[2 * SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)style, strcspn(style, "<"), hash);
    EVP_EncodeBlock(digits, hash, sizeof hash);
    assert_contains(replies[0].head, test_text("'sha256-%s'", digits));
}

#define FOLLOWED "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: document\r\n"

TEST(another_site_may_only_link_to_a_view)
{
    static const struct {
        const char *line, *headers;
        int status;
    } cases[] = {
        {"GET /findings/1", FOLLOWED, 200},
        {"GET /api/v1/status", FOLLOWED, 403},
        {"GET /session", FOLLOWED, 403},
        {"POST /logout", FOLLOWED HTTPS_JSON, 403},
        {"GET /", "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: iframe\r\n", 403},
        {"GET /assets/main.js", "Sec-Fetch-Site: same-site\r\nSec-Fetch-Dest: script\r\n", 403},
        {"POST /api/v1/token/create", "Origin: https://leaks.test:8443\r\n" HTTPS_JSON, 403},
        {"POST /api/v1/token/create", "Origin: https://leaks.test\r\n" HTTPS_JSON, 200},
        {"POST /api/v1/token/create", "Content-Type: text/plain; application/json\r\n", 415},
        {"POST /api/v1/token/create", "", 415},
        {"OPTIONS /api/v1/token/create", "Origin: https://elsewhere.test\r\n", 405},
        {"PATCH /", "", 405},
        {"GET /api/v1/leaks?service=%zz", "", 400},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        int status =
            https_ask(web, cases[i].line, test_text("%s%s", bearer, cases[i].headers)).status;
        if (status != cases[i].status)
            fail_msg("%s with %s gave %d", cases[i].line, cases[i].headers, status);
    }
    wait_until(strstr(refusals(&site), "127.0.0.1: the request came from another site"));
}

TEST(oversized_request_is_cut_off)
{
    assert_int_equal(status_of(https_request("POST /", HTTPS_JSON, filler(WEB_MAX_BODY_BYTES))),
                     401);
    assert_int_equal(status_of(https_request("POST /", HTTPS_JSON, filler(WEB_MAX_BODY_BYTES + 1))),
                     413);
    // A reset can overtake the 400.
    int status =
        status_of(https_request("GET /healthz", test_text("A: %s\r\n", filler(17 * LH_KIB)), ""));
    assert_true(status == 400 || status == 0);
    status = status_of(test_text("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n%s",
                                 filler(2 * WEB_MAX_BODY_BYTES)));
    assert_int_equal(status, 0);
    wait_until(strstr(refusals(&site), "too large"));
}

TEST(request_that_cannot_be_read_is_refused_in_json)
{
    const struct {
        const char *request;
        int status;
        const char *code;
    } cases[] = {
        {https_request("POST /", HTTPS_JSON, filler(WEB_MAX_BODY_BYTES + 1)), 413, "limit"},
        {"GET /healthz HTTP/1.1\r\nno colon\r\n\r\n", 400, "malformed"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        LH_AUTO(https_close) struct https_connection connection = https_connect(web);
        assert_true(https_write(&connection, https_request("GET /healthz", "", "")));
        assert_string_equal(https_read(&connection).body, "ok\n");
        assert_true(https_write(&connection, cases[i].request));
        struct https_reply reply = https_read(&connection);
        assert_int_equal(reply.status, cases[i].status);
        assert_string_equal(https_header(reply, "Content-Type"), "application/json");
        assert_string_equal(https_header(reply, "X-Content-Type-Options"), "nosniff");
        assert_true(lh_text_starts_with(reply.body,
                                        test_text("{\"error\": {\"code\": \"%s\"", cases[i].code)));
        assert_true(lh_text_ends_with(reply.body, "\"}}\n"));
    }
}

TEST(body_of_a_head_request_is_not_taken_for_another_request)
{
    LH_AUTO(https_close) struct https_connection connection = https_connect(web);
    https_write(&connection,
                https_request("HEAD /login", "", https_request("GET /healthz", "", "")));
    assert_string_equal(https_header(https_read(&connection), "Connection"), "close");
    assert_int_equal(https_read(&connection).status, 0);
}

TEST(silent_idle_and_dripping_clients_are_cut_off)
{
    LH_AUTO(https_close) struct https_connection silent = https_dial(hasty, NULL);
    LH_AUTO(https_close) struct https_connection idle = https_dial(hasty, NULL);
    if (https_shake_hands(hasty, 0, &idle))
        status_on(&idle, https_request("GET /healthz", "", ""));
    LH_AUTO(https_close) struct https_connection dripping = https_dial(hasty, NULL);
    if (https_shake_hands(hasty, 0, &dripping)) {
        https_write(&dripping, "GET /healthz HTTP/1.1\r\nA: ");
        wait_until(!https_write(&dripping, "a"));
    }
    wait_until(https_has_ended(&silent) && https_has_ended(&idle) && https_has_ended(&dripping));
}

TEST(client_that_does_not_read_is_cut_off)
{
    const char *own = https_bearer(https_token(&hasty_site, "viewer", "slow", LH_HOUR_MS)->token);
    const char *requests = https_request("GET /assets/vendor/uPlot.esm.js", own, "");
    for (int doubling = 0; doubling < 8; doubling++) // far more than the kernel's buffers hold
        requests = test_text("%s%s", requests, requests);
    LH_AUTO(https_close) struct https_connection connection = https_connect(hasty);
    assert_int_equal(status_on(&connection, requests), 200);
    wait_until(https_has_ended(&connection));
}

static Lh__AuditEntry__Outcome outcome_of_plan(struct site *on, const char *who)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_AUDIT);
    query->audit->who = (char *)who;
    query->audit->action = "dump plan";
    Lh__AuditReply *audit = site_ask(on, query)->audit;
    return audit->entries[audit->n_entries - 1]->outcome; // the oldest
}

static struct fake_agent start_mute_agent(struct site *on)
{
    struct fake_agent agent = fake_agent_start(on, "mute", NULL);
    Lh__Report *report = report_new();
    report_add_process(report, 1, 812, "shop");
    fake_agent_report(&agent, report);
    return agent;
}

/// Leaves a request waiting for an agent that does not answer.
static struct https_connection begin_plan(struct site *on, struct fake_agent *agent,
                                          const char *who, const char *from)
{
    const char *own = https_bearer(https_token(on, "operator", who, LH_HOUR_MS)->token);
    struct https_connection connection = https_dial(https_server_of(on), from);
    assert_true(https_shake_hands(https_server_of(on), 0, &connection));
    https_write(&connection,
                https_request("POST /api/v1/dump/plan", test_text(HTTPS_JSON "%s", own),
                              "{\"node\": \"mute\", \"pid\": 812}"));
    // The server first asks which process is meant.
    Lh__ProcessOutcome process = LH__PROCESS_OUTCOME__INIT;
    process.node = "mute";
    process.pid = 812;
    process.service = "shop";
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = fake_agent_expect(agent, LH__ENVELOPE__BODY_COMMAND)->command->id;
    assert_true(LH_PB_ADD(test_arena(), &result, processes, &process));
    fake_agent_answer(agent, &result);
    assert_int_equal(fake_agent_expect(agent, LH__ENVELOPE__BODY_COMMAND)->command->body_case,
                     LH__COMMAND__BODY_PLAN_DUMP);
    return connection;
}

static void confirm_abandonment(struct fake_agent *agent)
{
    Lh__Command *command = fake_agent_expect(agent, LH__ENVELOPE__BODY_COMMAND)->command;
    assert_int_equal(command->body_case, LH__COMMAND__BODY_ABANDON);
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command->id;
    fake_agent_answer(agent, &result);
}

TEST(query_is_cancelled_when_its_client_leaves_or_is_revoked)
{
    struct fake_agent agent = start_mute_agent(&site);
    struct https_connection leaving = begin_plan(&site, &agent, "leaver", NULL);
    LH_AUTO(https_close)
    struct https_connection ousted = begin_plan(&site, &agent, "ousted", NULL);
    LH_AUTO(https_close)
    struct https_connection staying = begin_plan(&site, &agent, "stayer", NULL);
    https_close(&leaving);
    confirm_abandonment(&agent);
    Lh__Query *revoke = query_of(LH__QUERY__BODY_ACCESS_REVOKE);
    revoke->access_revoke->name = "ousted";
    site_ask(&site, revoke);
    assert_int_equal(https_read(&ousted).status, 0);
    confirm_abandonment(&agent);
    wait_until(outcome_of_plan(&site, "leaver") == LH__AUDIT_ENTRY__OUTCOME__FAILED &&
               outcome_of_plan(&site, "ousted") == LH__AUDIT_ENTRY__OUTCOME__FAILED);
    assert_int_equal(outcome_of_plan(&site, "stayer"), LH__AUDIT_ENTRY__OUTCOME__STARTED);
    fake_agent_stop(&agent);
    assert_int_equal(https_read(&staying).status, 503);
}

TEST(waiting_queries_hold_up_neither_quick_ones_nor_the_servers_end)
{
    struct site own = site_start();
    struct fake_agent agent = start_mute_agent(&own);
    struct https_connection waiting[10];
    for (size_t i = 0; i < LH_COUNT(waiting); i++)
        waiting[i] = begin_plan(&own, &agent, "waiter", NULL);
    const char *quick = https_bearer(https_token(&own, "viewer", "quick", LH_HOUR_MS)->token);
    assert_int_equal(https_ask(https_server_of(&own), "GET /api/v1/nodes", quick).status, 200);
    assert_int_equal(outcome_of_plan(&own, "waiter"), LH__AUDIT_ENTRY__OUTCOME__STARTED);
    site_stop(&own);
    for (size_t i = 0; i < LH_COUNT(waiting); i++)
        https_close(&waiting[i]);
    fake_agent_stop(&agent);
}

TEST(connections_are_capped_for_an_address_and_in_all_but_none_at_work_makes_way)
{
    struct site own = site_start_with(test_text("max-web-connections = %d\n", MOST_CONNECTIONS));
    struct https_server server = https_server_of(&own);
    struct fake_agent agent = start_mute_agent(&own);
    struct https_connection working = begin_plan(&own, &agent, "waiter", "127.0.0.2");
    static const struct {
        const char *from;
        bool gets_in;
    } arrivals[] = {{"127.0.0.2", true}, {"127.0.0.2", false}, {"127.0.0.3", true},
                    {"127.0.0.3", true}, {"127.0.0.4", false}, {"127.0.0.4", true}};
    struct https_connection others[LH_COUNT(arrivals)];
    for (size_t i = 0; i < LH_COUNT(arrivals); i++) {
        others[i] = https_dial(server, arrivals[i].from);
        if (https_shake_hands(server, 0, &others[i]) != arrivals[i].gets_in)
            fail_msg("arrival %zu is judged wrongly", i);
    }
    wait_until(https_has_ended(&others[0]));
    fake_agent_stop(&agent);
    assert_int_equal(https_read(&working).status, 503);
    wait_until(strstr(refusals(&own), "127.0.0.2: its address has too many"));
    https_close(&working);
    for (size_t i = 0; i < LH_COUNT(others); i++)
        https_close(&others[i]);
    site_stop(&own);
}

/// Repeats a request for as long as it gets this status, and gives the reply that ends that.
static struct https_reply repeat(struct https_connection *connection, const char *request,
                                 int status, int *count)
{
    struct https_reply reply = {.status = status};
    for (*count = -1; reply.status == status && *count < 10000; ++*count) {
        assert_true(https_write(connection, request));
        reply = https_read(connection);
    }
    return reply;
}

TEST(each_name_is_held_to_the_query_rate_and_each_address_to_a_rate_of_failures)
{
    struct site own = site_start_with("max-query-rate = 1\n");
    const char *one = https_bearer(https_token(&own, "viewer", "one", LH_HOUR_MS)->token);
    const char *other = https_bearer(https_token(&own, "viewer", "other", LH_HOUR_MS)->token);
    struct https_server server = https_server_of(&own);
    LH_AUTO(https_close) struct https_connection connection = https_connect(server);
    int count;
    struct https_reply reply =
        repeat(&connection, https_request("GET /api/v1/nodes", one, ""), 200, &count);
    assert_int_equal(reply.status, 429);
    assert_true(count >= 10);
    assert_contains(reply.body, "max-query-rate");
    assert_non_null(https_header(reply, "Retry-After"));

    reply = repeat(&connection, https_request("GET /", https_bearer("wrong"), ""), 401, &count);
    assert_int_equal(reply.status, 429);
    assert_true(count >= 60);
    assert_int_equal(https_read(&connection).status, 0);
    assert_int_equal(https_ask(server, "GET /api/v1/nodes", other).status, 200);
    site_stop(&own);
}

TEST(large_response_that_lies_unread_makes_way_for_the_next)
{
    struct site own = site_start_with(
        test_text("max-web-connections = %d\nweb-timeout = 1h\n", MOST_CONNECTIONS));
    struct store *store = NULL;
    assert_ok(store_open(own.database, &store));
    assert_ok(fill_store(
        store,
        (struct fill_plan){.service = "shop", .processes = 2, .snapshots = 20, .stacks = 100}));
    store_close(store);
    struct https_server server = https_server_of(&own);
    const char *request =
        https_request("GET /api/v1/export?service=shop&since=1h",
                      https_bearer(https_token(&own, "viewer", "slow", LH_HOUR_MS)->token), "");
    LH_AUTO(https_close) struct https_connection dawdling = https_connect(server);
    LH_AUTO(https_close) struct https_connection next = https_connect(server);
    assert_true(https_write(&dawdling, request) && SSL_read(dawdling.ssl, &(char){0}, 1) == 1);
    assert_int_equal(status_on(&next, request), 200);
    wait_until(https_has_ended(&dawdling) && strstr(refusals(&own), "wait to be read"));
    site_stop(&own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plaintext_and_old_tls_get_no_answer),
        cmocka_unit_test(responses_forbid_inline_script_other_origins_frames_and_caches),
        cmocka_unit_test(another_site_may_only_link_to_a_view),
        cmocka_unit_test(oversized_request_is_cut_off),
        cmocka_unit_test(request_that_cannot_be_read_is_refused_in_json),
        cmocka_unit_test(body_of_a_head_request_is_not_taken_for_another_request),
        cmocka_unit_test(silent_idle_and_dripping_clients_are_cut_off),
        cmocka_unit_test(client_that_does_not_read_is_cut_off),
        cmocka_unit_test(query_is_cancelled_when_its_client_leaves_or_is_revoked),
        cmocka_unit_test(waiting_queries_hold_up_neither_quick_ones_nor_the_servers_end),
        cmocka_unit_test(
            connections_are_capped_for_an_address_and_in_all_but_none_at_work_makes_way),
        cmocka_unit_test(
            each_name_is_held_to_the_query_rate_and_each_address_to_a_rate_of_failures),
        cmocka_unit_test(large_response_that_lies_unread_makes_way_for_the_next),
    };
    site = site_start_with("web-timeout = 1h\n");
    web = https_server_of(&site);
    bearer = https_bearer(https_token(&site, "operator", "guard", LH_HOUR_MS)->token);
    hasty_site = site_start_with("web-timeout = 2s\n");
    hasty = https_server_of(&hasty_site);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&hasty_site);
    site_stop(&site);
    return failures;
}
