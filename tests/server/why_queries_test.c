// `why` from the CLI to a stand-in agent, which says what a real one never would.
#include <signal.h>

#include "tests/server/analysis/scans.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"

enum { START_TICKS = 77 };

static struct site site;
static const char *home;

/// It runs three processes of the service, of which pid 2 is the largest.
static struct fake_agent start_node(const char *name)
{
    struct fake_agent agent = fake_agent_start(&site, name, NULL);
    Lh__Report *report = report_new();
    const int64_t sizes[] = {1000, 9000, 2000};
    for (size_t i = 0; i < LH_COUNT(sizes); i++) {
        report_add_process(report, i + 1, (int64_t)i + 1, name);
        report_add_size(report, i + 1, lh_now_unix_ms(), sizes[i]);
    }
    fake_agent_report(&agent, report);
    return agent;
}

static const Lh__Command *next_command(struct fake_agent *agent)
{
    return fake_agent_expect(agent, LH__ENVELOPE__BODY_COMMAND)->command;
}

static void answer(struct fake_agent *agent, const Lh__Command *command, int64_t pause_us,
                   Lh__HeapScan *scan)
{
    Lh__CopyPlan plan = LH__COPY_PLAN__INIT;
    plan.bytes = 3 << 20;
    plan.pause_us = pause_us;
    Lh__Inspection inspection = LH__INSPECTION__INIT;
    inspection.plan = &plan;
    inspection.scan = scan;
    LH_PB_SET(&inspection, pause_us, pause_us);
    Lh__WhyResult why = LH__WHY_RESULT__INIT;
    why.start_ticks = START_TICKS;
    why.service = "shop";
    why.inspection = &inspection;
    why.has_kind = command->why->has_kind;
    why.kind = command->why->kind;
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command->id;
    result.why = &why;
    fake_agent_answer(agent, &result);
}

/// Answers the plan, and gives the command to scan.
static const Lh__Command *await_scan(struct fake_agent *agent)
{
    answer(agent, next_command(agent), 5000, NULL);
    return next_command(agent);
}

static json_t *latest_audit(void)
{
    json_t *entries = cli_at(cli_ask(home, WORDS("audit", "--limit", "1")), "entries");
    return json_array_get(entries, 0);
}

TEST(largest_process_is_scanned_after_its_pause_is_stated_and_the_scan_is_audited)
{
    struct fake_agent agent = start_node("plain");
    struct child cli = cli_start(home, WORDS("why", "--service", "plain", "--json"));
    const Lh__Command *command = await_scan(&agent);
    assert_contains(child_errors(&cli), "largest of 3 processes");
    assert_contains(child_errors(&cli), "(pid 2 on plain) for about 5 ms to copy 3.0 MiB");
    assert_int_equal(command->why->pid, 2);
    assert_int_equal(command->why->start_ticks, START_TICKS);
    assert_int_equal(command->why->max_pause_ms, 2000);
    struct made_scan made = scan_make();
    scan_group(&made, "a", NULL, 300, 100);
    answer(&agent, command, 7000, made.scan);
    assert_int_equal(child_wait(&cli), 0);
    json_t *reply = cli_parse(child_output(&cli));
    assert_int_equal(json_integer_value(cli_at(reply, "stacks.0.lost_bytes")), 100);
    assert_int_equal(json_integer_value(cli_at(reply, "pause_us")), 7000);
    assert_string_equal(cli_text(latest_audit(), "action"), "why");
    assert_contains(cli_text(latest_audit(), "details"), "node=plain pid=2");
    assert_string_equal(cli_text(latest_audit(), "result"), "paused for 7 ms");
    fake_agent_stop(&agent);
}

TEST(pause_beyond_two_seconds_needs_max_pause)
{
    struct fake_agent agent = start_node("huge");
    struct child cli = cli_start(home, WORDS("why", "--service", "huge"));
    answer(&agent, next_command(&agent), 9000000, NULL);
    assert_int_equal(child_wait(&cli), 1);
    assert_contains(child_errors(&cli), "for about 9 s, and --max-pause is 2 s");
    assert_string_equal(cli_text(latest_audit(), "action"), "why plan");
    assert_string_equal(cli_text(latest_audit(), "outcome"), "failed");
    assert_contains(cli_text(latest_audit(), "result"), "on huge) would pause it for about 9 s");

    cli = cli_start(home, WORDS("why", "--service", "huge", "--max-pause", "10s"));
    const Lh__Command *command = next_command(&agent);
    assert_false(command->why->has_start_ticks);
    answer(&agent, command, 9000000, NULL);
    command = next_command(&agent);
    assert_int_equal(command->why->max_pause_ms, 10000);
    answer(&agent, command, 9000000, scan_make().scan);
    assert_int_equal(child_wait(&cli), 0);
    fake_agent_stop(&agent);
}

TEST(interrupt_has_the_agent_abandon_the_scan)
{
    struct fake_agent agent = start_node("slow");
    struct child cli = cli_start(home, WORDS("why", "--service", "slow"));
    const Lh__Command *scan = await_scan(&agent);
    child_stop(&cli, SIGINT);
    const Lh__Command *command = next_command(&agent);
    assert_int_equal(command->body_case, LH__COMMAND__BODY_ABANDON);
    assert_int_equal(command->abandon, scan->ticket);
    fake_agent_stop(&agent);
    wait_until(strstr(cli_text(latest_audit(), "result"), "cancelled"));
}

TEST(malformed_scan_is_an_error_that_names_the_node)
{
    struct fake_agent agent = start_node("liar");
    struct made_scan bad_label = scan_make(), bad_table = scan_make();
    scan_group(&bad_label, "a", NULL, 100, 0)->label = 9;
    scan_stack(&bad_table, "a");
    SCAN_ADD(bad_table.scan->stacks->stacks[0], modules, 5);
    SCAN_ADD(bad_table.scan->stacks->stacks[0], offsets, 0);
    const struct {
        Lh__HeapScan *scan;
        const char *words;
    } cases[] = {{bad_label.scan, "the scan from liar: it refers to label 9 of 1"},
                 {bad_table.scan, "the scan from liar: "},
                 {NULL, "the answer of liar lacks"}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct child cli = cli_start(home, WORDS("why", "--service", "liar"));
        answer(&agent, await_scan(&agent), 1, cases[i].scan);
        assert_int_equal(child_wait(&cli), 1);
        assert_contains(child_errors(&cli), cases[i].words);
    }
    fake_agent_stop(&agent);
}

static uint64_t report_add_type(Lh__Report *report, const char *name)
{
    struct lh_address address = {.generated = &(struct lh_generated){.name = name}};
    struct lh_raw_stack stack = {.addresses = &address, .depth = 1};
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = test_arena()};
    assert_ok(lh_stack_table_add(&writer, &stack));
    report->stacks = writer.table;
    return lh_raw_stack_id(&stack);
}

/// Gives the id of the finding.
static const char *report_leak(struct fake_agent *agent, const char *service, Lh__Kind kind)
{
    enum { KEY = 1, SNAPSHOTS = 40 };
    Lh__Report *report = report_new();
    report_add_process(report, KEY, 1, service);
    uint64_t stack = kind == LH__KIND__MANAGED ? report_add_type(report, "Shop.Cart")
                                               : report_add_stack(report, NULL, 0);
    for (int64_t i = 1; i <= SNAPSHOTS; i++) {
        struct lh_snapshot *snapshot = snapshot_of(600 * i, stack, i << 24);
        ((struct lh_row *)snapshot->rows)->kind = kind;
        report_add_snapshot(report, KEY, NULL, snapshot);
    }
    fake_agent_report(agent, report);
    return cli_text(cli_ask(home, WORDS("leaks", "--service", service)), "findings.0.id");
}

TEST(managed_finding_keeps_its_type_and_owns_up_to_an_overrun)
{
    struct fake_agent agent = fake_agent_start(&site, "typed", NULL);
    const char *id = report_leak(&agent, "typed", LH__KIND__MANAGED);
    struct child cli = cli_run(home, WORDS("why", id, "--kind", "heap"));
    assert_contains(child_errors(&cli), "is of kind managed");
    cli = cli_start(home, WORDS("why", id));
    const Lh__Command *command = await_scan(&agent);
    assert_int_equal(command->why->kind, LH__KIND__MANAGED);
    struct made_scan made = scan_make();
    LH_PB_SET(made.scan, kind, LH__KIND__MANAGED);
    char *types[] = {"System.String", "Shop.Cart"};
    for (size_t i = 0; i < LH_COUNT(types); i++) {
        uint32_t root = scan_root(&made, LH__HEAP_ROOT__KIND__STATIC);
        made.scan->roots[root]->field = test_text("s_%zu\033", i);
        scan_hold(&made, scan_group(&made, "a", NULL, 300, 0), scan_span(root, root, 300));
        made.scan->labels[i]->type = types[i];
    }
    answer(&agent, command, 3000000, made.scan);
    assert_int_equal(child_wait(&cli), 0);
    assert_contains(child_output(&cli), "3 objects of Shop.Cart\n  held by static s_1?,");
    assert_lacks(child_output(&cli), "String");
    assert_contains(child_errors(&cli), "longer than --max-pause");
    assert_string_equal(cli_text(cli_ask(home, WORDS("why", id, "--last")), "why.kind"), "managed");
    fake_agent_stop(&agent);
}

TEST(finding_of_mappings_is_told_that_why_covers_heap_blocks)
{
    struct fake_agent agent = fake_agent_start(&site, "mapper", NULL);
    struct child cli = cli_run(home, WORDS("why", report_leak(&agent, "mapper", LH__KIND__MMAP)));
    assert_contains(child_errors(&cli), "is of mappings, and 'why' covers heap blocks");
    assert_int_equal(cli.status, 1);
    fake_agent_stop(&agent);
}

TEST(latest_answer_for_a_finding_is_read_again_with_no_agent)
{
    struct fake_agent agent = fake_agent_start(&site, "keeper", NULL);
    const char *id = report_leak(&agent, "keeper", LH__KIND__HEAP);
    struct child cli = cli_run(home, WORDS("why", id, "--last"));
    assert_contains(child_errors(&cli), "no answer is kept");
    for (int64_t pause_us = 1; pause_us <= 2; pause_us++) {
        cli = cli_start(home, WORDS("why", id, "--json"));
        answer(&agent, await_scan(&agent), pause_us, scan_make().scan);
        assert_int_equal(child_wait(&cli), 0);
    }
    fake_agent_stop(&agent);
    json_t *last = cli_ask(home, WORDS("why", id, "--last"));
    assert_true(json_equal(cli_at(last, "why"), cli_parse(child_output(&cli))));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            largest_process_is_scanned_after_its_pause_is_stated_and_the_scan_is_audited),
        cmocka_unit_test(pause_beyond_two_seconds_needs_max_pause),
        cmocka_unit_test(interrupt_has_the_agent_abandon_the_scan),
        cmocka_unit_test(malformed_scan_is_an_error_that_names_the_node),
        cmocka_unit_test(managed_finding_keeps_its_type_and_owns_up_to_an_overrun),
        cmocka_unit_test(finding_of_mappings_is_told_that_why_covers_heap_blocks),
        cmocka_unit_test(latest_answer_for_a_finding_is_read_again_with_no_agent),
    };
    site = site_start();
    home = test_text("%s/operator", site.state);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
