// /metrics as promtool reads it, and as a real Prometheus scrapes it from a real server.
#include <signal.h>

#include "base/file.h"
#include "server/store/tracked_findings.h"
#include "server/web/metrics/metrics.h"
#include "server/web/metrics/parts.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"

enum { TOO_MANY = 3, FIRST_ID = 0x100000 };

static struct site site;
static struct store *store;

static void *made(const ProtobufCMessageDescriptor *type)
{
    void *message = lh_pb_new(test_arena(), type);
    assert_non_null(message);
    return message;
}

/// The lower its number, the more urgent it is.
static void track(struct transaction *tx, int number, char *service, Lh__Finding__State state)
{
    Lh__StoredFinding *stored = made(&lh__stored_finding__descriptor);
    stored->stage = LH__STORED_FINDING__STAGE__OPEN;
    stored->profile = made(&lh__leak_profile__descriptor);
    stored->leaking = stored->clear = stored->turning = made(&lh__streak__descriptor);
    stored->shown = made(&lh__tracked_finding__descriptor);
    Lh__Finding *finding = stored->shown->finding = made(&lh__finding__descriptor);
    finding->id = test_text("%x", FIRST_ID + number);
    finding->service = service;
    finding->fleet_bytes_per_hour = 7200;
    LH_PB_SET(finding, state, state);
    LH_PB_SET(finding, seconds_to_limit, 1000 + number);
    Lh__Frame *frame = made(&lh__frame__descriptor);
    frame->function = number ? "keep" : test_text("%0199d\u20ac", 0); // cut within the last
    assert_true(LH_PB_ADD(test_arena(), finding, frames, frame));
    assert_ok(store_put_tracked(tx, stored, INT64_MAX));
}

static void track_too_many(void)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    assert_ok(store_begin_write(store, &tx));
    track(&tx, 0, "a\"} 1\nevil{x=\"\\\xff<b>", LH__FINDING__STATE__OPEN);
    track(&tx, 1, "shop", LH__FINDING__STATE__FIXED);
    for (int i = 1; i < METRICS_MOST_FINDINGS + TOO_MANY; i++)
        track(&tx, 1 + i, "shop", LH__FINDING__STATE__OPEN);
    assert_ok(transaction_commit(&tx));
}

static char *file_of(const char *text)
{
    char *path = test_text("%s/file", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
    return path;
}

static struct lh_error *scrape(enum lh_role role, const char *authority, const char **text)
{
    struct api api = {.store = store,
                      .setback = &(struct setback){0},
                      .meters = &(struct meters){0},
                      .authority.certificate = authority};
    assert_ok(roster_create(NULL, &api.roster));
    meters_count_commit(api.meters, meters_now_us() - 6000000, 5, 1);
    struct asking asking = {&api, &(struct lh_identity){.role = role}, .arena = test_arena()};
    struct web_response response = {0};
    struct lh_error *err = metrics_handle(&asking, &(struct web_request){0}, &response);
    roster_destroy(api.roster);
    *text = err ? "" : test_text("%.*s", (int)response.body.len, (const char *)response.body.data);
    return err;
}

static void assert_well_formed(const char *text)
{
    struct child check =
        child_run(WORDS("sh", "-c", "promtool check metrics <\"$0\"", file_of(text)),
                  (struct child_options){0});
    if (check.status)
        fail_msg("promtool: %s%s", child_output(&check), child_errors(&check));
}

TEST(findings_are_bounded_and_their_names_stay_in_their_labels)
{
    const char *text = "";
    assert_ok(scrape(LH_ROLE_VIEWER, site.operator_credentials.authority, &text));
    assert_well_formed(text);
    assert_lacks(text, "\nevil");
    assert_contains(text, "\nleakhound_findings_left_out 3\n");
    assert_contains(text, "\nleakhound_findings{state=\"fixed\"} 1\n");
    assert_lacks(text, "id=\"100001\"");
    assert_contains(text, test_text("id=\"%x\"", FIRST_ID + METRICS_MOST_FINDINGS));
    assert_lacks(text, test_text("id=\"%x\"", FIRST_ID + METRICS_MOST_FINDINGS + 1));
    assert_contains(text, "_growth_bytes_per_second{id=\"100002\",service=\"shop\"} 2\n");
    assert_contains(text, "_bucket{le=\"5\"} 0\n");
    assert_contains(text, "_bucket{le=\"+Inf\"} 1\n");
    assert_fails(scrape(LH_ROLE_AGENT, "", &text), LH_DENIED, "needs viewer");
}

TEST(scrape_that_fails_halfway_keeps_the_servers_own_figures)
{
    const char *text = "";
    assert_ok(scrape(LH_ROLE_VIEWER, "no certificate", &text));
    assert_well_formed(text);
    assert_contains(text, "\nleakhound_reports_stored_total 5\n");
    assert_contains(text, "\nleakhound_store_readable 0\n");
    assert_lacks(text, "leakhound_nodes");
}

/// Gives its URL. One of its two jobs has no token.
static const char *start_prometheus(struct child *prometheus)
{
    const char *home = test_text("%s/operator", site.state);
    json_t *token = cli_ask(home, WORDS("token", "--api", "--role", "viewer", "--name", "metrics"));
    struct child ca = cli_run(home, WORDS("web", "--ca"));
    const char *host = cli_text(cli_ask(home, WORDS("web")), "view_url") + strlen("https://");
    const char *target = test_text(
        "scheme: https, tls_config: {ca_file: '%s'}, static_configs: [{targets: ['%.*s']}]",
        ca.output, (int)strcspn(host, "/"), host);
    const char *config =
        test_text("global: {scrape_interval: 1s}\nscrape_configs:\n"
                  "- {job_name: known, %s, authorization: {credentials_file: '%s'}}\n"
                  "- {job_name: stranger, %s}\n",
                  target, file_of(cli_text(token, "token")), target);
    *prometheus =
        child_start(WORDS("prometheus", "--config.file", file_of(config), "--storage.tsdb.path",
                          test_folder(), "--web.listen-address=127.0.0.1:0"),
                    (struct child_options){0});
    static const char words[] = "\"Listening on\" address=";
    const char *line;
    wait_until((line = strstr(child_errors(prometheus), words)) && strchr(line, '\n'));
    line += strlen(words);
    return test_text("http://%.*s", (int)strcspn(line, " \n"), line);
}

static bool holds(const char *url, const char *expression)
{
    struct child query = child_run(WORDS("promtool", "query", "instant", url, expression),
                                   (struct child_options){0});
    return !query.status && strstr(child_output(&query), "=>");
}

/// Labels and all, so that a renamed value is caught too.
static void assert_alerts_have_their_series(const char *url)
{
    struct child selectors = child_run(
        WORDS("sh", "-c", "grep -oE 'leakhound_[a-z_]+(\\{[^}]*\\})?' \"$0\" | sort -u", ALERTS),
        (struct child_options){0});
    char *rest = child_output(&selectors);
    assert_contains(rest, "leakhound_nodes{");
    for (const char *selector; (selector = strtok_r(rest, "\n", &rest));)
        if (!holds(url, selector))
            fail_msg("an alert reads %s, which the server does not export", selector);
}

TEST(prometheus_scrapes_the_server_with_a_token_and_not_without)
{
    struct fake_agent agent = fake_agent_start(&site, "node", NULL);
    Lh__Report *good = report_new(), *bad = report_new();
    LH_PB_SET(good, dropped_snapshots, 4);
    assert_null(fake_agent_report(&agent, good)->refused);
    report_add_process(bad, 1, -1, "shop");
    assert_non_null(fake_agent_report(&agent, bad)->refused);
    site_ask(&site, query_of(LH__QUERY__BODY_SERVICES));

    struct child prometheus;
    const char *url = start_prometheus(&prometheus);
    wait_until(holds(url, "count(up) == 2"));
    static const char *const facts[] = {
        "up{job='known'} == 1",
        "up{job='stranger'} == 0",
        "leakhound_agents_connected == 1",
        "leakhound_nodes{health='impaired'} == 1",
        "leakhound_spool_dropped_snapshots == 4",
        "leakhound_reports_stored_total == 1",
        "leakhound_reports_refused_total == 1",
        "leakhound_store_size_bytes > 0",
        "leakhound_queries_total{query='services',outcome='answered'} == 1",
        "leakhound_job_last_success_timestamp_seconds{name='findings'} > 1e9",
        "leakhound_certificate_expiry_timestamp_seconds{holder='agent'} > time()",
        "leakhound_finding_time_to_limit_seconds{service='a\"} 1?evil{x=\"\\\\?<b>'} == 1000",
    };
    for (size_t i = 0; i < LH_COUNT(facts); i++)
        if (!holds(url, facts[i]))
            fail_msg("Prometheus does not have %s", facts[i]);
    assert_alerts_have_their_series(url);
    child_stop(&prometheus, SIGTERM);
    fake_agent_stop(&agent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(findings_are_bounded_and_their_names_stay_in_their_labels),
        cmocka_unit_test(scrape_that_fails_halfway_keeps_the_servers_own_figures),
        cmocka_unit_test(prometheus_scrapes_the_server_with_a_token_and_not_without),
    };
    site = site_start_with("web-listen = 127.0.0.1:0\n");
    assert_ok(store_open(site.database, &store));
    track_too_many();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    store_close(store);
    site_stop(&site);
    return failures;
}
