// A stripped program leaks on a real node, and its debug file comes afterwards.
#include <signal.h>

#include "tests/server/symbol_builds.h"
#include "tests/support/real_fleet.h"

static json_t *findings_of(const char *home)
{
    return cli_at(cli_ask(home, WORDS("findings", "--service", "shop")), "findings");
}

static const char *innermost_function(const char *home)
{
    return cli_text(findings_of(home), "0.finding.frames.0.function");
}

static bool is_missing(const char *home, const char *id)
{
    struct child missing = cli_run(home, WORDS("symbols", "missing", "--service", "shop"));
    assert_int_equal(missing.status, 0);
    return strstr(child_output(&missing), id) != NULL;
}

TEST(finding_gains_its_names_and_keeps_its_id_state_and_history)
{
    struct build build = build_of("dripping_subject");
    struct real_fleet fleet = real_fleet_start(NULL);
    const char *home = fleet.home;
    struct real_node node = real_node_join(&fleet, "web", "--interval 200ms");
    struct child shop = real_node_run_probed(&node, "shop", 4096, WORDS(build.stripped, "leak"));
    wait_until(json_array_size(findings_of(home)));
    const char *id = cli_text(findings_of(home), "0.finding.id");
    assert_string_equal(innermost_function(home), "");
    assert_true(is_missing(home, build.id));
    cli_ask(home, WORDS("findings", "ack", id));
    json_t *before = cli_at(cli_ask(home, WORDS("findings", "history", id)), "changes");
    assert_true(json_array_size(before) >= 2);

    cli_ask(home, WORDS("symbols", "add", build.debug));
    json_t *leak = cli_at(cli_ask(home, WORDS("leaks", "--service", "shop")), "findings.0");
    assert_string_equal(cli_text(leak, "frames.0.function"), "open_session");
    assert_contains(cli_text(leak, "frames.0.file"), "dripping_subject.c");
    assert_string_equal(cli_text(leak, "id"), id);
    assert_string_equal(cli_text(leak, "state"), "acknowledged");
    assert_false(is_missing(home, build.id));

    wait_until(strcmp(innermost_function(home), "open_session") == 0);
    assert_int_equal(json_array_size(findings_of(home)), 1);
    assert_string_equal(cli_text(findings_of(home), "0.finding.id"), id);
    assert_string_equal(cli_text(findings_of(home), "0.finding.state"), "acknowledged");
    assert_lacks(cli_text(findings_of(home), "0.finding.state_note"), "slowed");
    json_t *after = cli_at(cli_ask(home, WORDS("findings", "history", id)), "changes");
    for (size_t i = 0; i < json_array_size(before); i++)
        assert_true(json_equal(json_array_get(before, i), json_array_get(after, i)));
    child_wait(&shop);
    assert_int_equal(child_stop(&node.agent, SIGTERM), 0);
    assert_int_equal(child_stop(&fleet.server, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finding_gains_its_names_and_keeps_its_id_state_and_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
