#include <unistd.h>

#include "base/file.h"
#include "tests/server/web/https_client.h"
#include "tests/support/cli.h"

static struct site site;
static const char *home;

static const char *view_of(const char *const *words)
{
    const char *link = cli_text(cli_ask(home, words), "url");
    const char *line = test_text("GET %s", strstr(link, "/login"));
    return https_header(https_ask(https_server_of(&site), line, ""), "Location");
}

TEST(link_opens_the_view_of_a_finding_or_a_selection)
{
    struct fake_agent agent = fake_agent_start(&site, "web-3", NULL);
    Lh__Report *report = report_new();
    report_add_process(report, 1, 812, "shop");
    fake_agent_report(&agent, report);
    fake_agent_stop(&agent);
    assert_string_equal(view_of(WORDS("web")), "/");
    assert_string_equal(view_of(WORDS("web", "7f3a9c")), "/findings/7f3a9c");
    assert_string_equal(view_of(WORDS("web", "--node", "web-3")), "/nodes/web-3");
    assert_string_equal(view_of(WORDS("web", "--pid", "812")), "/nodes/web-3/812");
    assert_string_equal(view_of(WORDS("web", "--service", "a/<b>&", "--label", "k=v", "--since",
                                      "2026-03-01T00:00:00Z")),
                        "/services/a%2F%3Cb%3E%26?label=k%3Dv&since=2026-03-01T00%3A00%3A00Z");
    assert_int_equal(cli_run(home, WORDS("web", "--pid", "9")).status, 1);
    assert_int_equal(cli_run(home, WORDS("web", "7f3a9c", "--service", "shop")).status, 2);
}

TEST(browser_gets_the_link_by_a_private_file_and_not_on_its_command_line)
{
    const char *browser = test_text("%s/browser", test_folder());
    const char *script = "#!/bin/sh\necho \"$@\" > \"$0.tmp\" && mv \"$0.tmp\" \"$0.words\"\n";
    assert_ok(lh_file_replace(browser, lh_bytes_of_text(script), 0700));
    struct child cli =
        child_run(WORDS(test_built("bin/leakhound"), "web"),
                  (struct child_options){.environment = WORDS(test_text("LEAKHOUND_HOME=%s", home),
                                                              test_text("BROWSER=%s", browser))});
    assert_int_equal(cli.status, 0);
    assert_contains(child_errors(&cli), "A browser will warn");
    const char *record = test_text("%s.words", browser), *path = test_text("%s/login.html", home);
    wait_until(access(record, F_OK) == 0);
    struct lh_bytes words, page;
    assert_ok(lh_file_read(test_arena(), record, LH_MIB, &words));
    assert_string_equal((const char *)words.data, test_text("%s\n", path));
    assert_ok(lh_file_check_private(path));
    assert_ok(lh_file_read(test_arena(), path, LH_MIB, &page));
    assert_contains((const char *)page.data, strtok(child_output(&cli), "\n"));
}

TEST(printed_ca_and_token_reach_the_address_in_status_until_the_token_is_revoked)
{
    struct child ca = cli_run(home, WORDS("web", "--ca")), status = cli_run(home, WORDS("status"));
    assert_string_equal(child_output(&ca), site.operator_credentials.authority);
    struct https_server server = https_server_of(&site);
    assert_contains(child_output(&status), server.url);
    assert_int_equal(cli_run(home, WORDS("token", "--api")).status, 2);
    assert_int_equal(cli_run(home, WORDS("token", "--api", "--name=a", "--role=agent")).status, 2);
    struct child made = cli_run(home, WORDS("token", "--api", "--name", "scraper"));
    const char *token = strtok(child_output(&made), "\n");
    assert_contains(https_ask(server, "GET /session", https_bearer(token)).body, "viewer");
    struct child list = cli_run(home, WORDS("token", "list"));
    assert_contains(child_output(&list), "viewer (API)  scraper");
    assert_int_equal(cli_run(home, WORDS("token", "revoke", token)).status, 0);
    assert_int_equal(https_ask(server, "GET /session", https_bearer(token)).status, 401);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(link_opens_the_view_of_a_finding_or_a_selection),
        cmocka_unit_test(browser_gets_the_link_by_a_private_file_and_not_on_its_command_line),
        cmocka_unit_test(
            printed_ca_and_token_reach_the_address_in_status_until_the_token_is_revoked),
    };
    site = site_start();
    home = test_text("%s/operator", site.state);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
