#include "tests/server/site.h"

enum { SNAPSHOTS = 3000, KEYFRAME_EVERY = 50 };

static struct site site;

/// Its heap is 10 bytes for each second of its age.
static void add_process(const char *node, const char *label, int64_t pid, const char *service)
{
    struct fake_agent agent = fake_agent_start(&site, node, label);
    Lh__Report *report = report_new();
    report_add_process(report, 1, pid, service)->version = (char *)node;
    uint64_t stack = report_add_stack(report, NULL, 0);
    struct lh_snapshot *base = NULL;
    for (int64_t second = 1; second <= SNAPSHOTS; second++) {
        struct lh_snapshot *next = snapshot_of(second, stack, 10 * second);
        report_add_snapshot(report, 1, second % KEYFRAME_EVERY == 1 ? NULL : base, next);
        base = next;
    }
    fake_agent_report(&agent, report);
    fake_agent_stop(&agent);
}

static int64_t at_second(int64_t second)
{
    return (SITE_EPOCH_SECONDS + second) * LH_SECOND_MS;
}

static struct lh_error *try_asking(const Lh__Query *query)
{
    Lh__Answer *answer;
    return lh_client_ask(site.operator_client, test_arena(), query, &answer);
}

TEST(empty_server_says_what_to_do_next)
{
    struct site empty = site_start();
    assert_contains(site_ask(&empty, query_of(LH__QUERY__BODY_LEAKS))->leaks->notes[0],
                    "leakhound token");
    struct fake_agent agent = fake_agent_start(&empty, "idle", NULL);
    assert_contains(site_ask(&empty, query_of(LH__QUERY__BODY_TOP))->top->notes[0],
                    "leakhound exec");
    Lh__StatusReply *status = site_ask(&empty, query_of(LH__QUERY__BODY_STATUS))->status;
    assert_int_equal(status->nodes_connected, 1);
    assert_int_equal(status->n_problems, 1);
    assert_contains(status->problems[0]->advice, "leakhound exec");
    fake_agent_stop(&agent);
    site_stop(&empty);
}

static size_t matching(Lh__Selection select)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_PS);
    select.base = query->ps->select->base;
    query->ps->select = &select;
    return site_ask(&site, query)->ps->n_processes;
}

TEST(each_part_of_a_selection_narrows_it)
{
    assert_int_equal(matching((Lh__Selection){0}), 3);
    assert_int_equal(matching((Lh__Selection){.service = "shop"}), 2);
    assert_int_equal(matching((Lh__Selection){.node = "b"}), 1);
    assert_int_equal(matching((Lh__Selection){.version = "c"}), 1);
    assert_int_equal(matching((Lh__Selection){.has_pid = true, .pid = 8}), 1);
    assert_int_equal(matching((Lh__Selection){.n_labels = 1, .labels = &(char *){"zone=east"}}), 2);
    assert_int_equal(matching((Lh__Selection){.n_labels = 1, .labels = &(char *){"zone=eas"}}), 0);
    assert_int_equal(matching((Lh__Selection){.service = "mail", .node = "a"}), 0);
}

TEST(selection_that_matches_nothing_lists_the_services)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOP);
    query->top->select->service = "shpo";
    assert_contains(site_ask(&site, query)->top->notes[0], "mail, shop");
}

TEST(time_range_is_blamed_only_if_something_matches_outside_it)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_LEAKS);
    LH_PB_SET(query->leaks->select, until_unix_ms, LH_DAY_MS);
    assert_contains(site_ask(&site, query)->leaks->notes[0],
                    "time range up to 1970-01-02T00:00:00Z");
    query->leaks->select->service = "shpo";
    assert_contains(site_ask(&site, query)->leaks->notes[0], "mail, shop");
}

TEST(unknown_pid_gets_the_command_that_looks_for_it)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_PS);
    LH_PB_SET(query->ps->select, pid, 99);
    assert_contains(site_ask(&site, query)->ps->notes[0], "'leakhound snapshot --pid 99'");
}

/// Of a fleet with one process. "" if it has no problem.
static const char *first_problem(struct site *own, struct fake_agent *agent, Lh__Gap gap,
                                 int64_t dropped)
{
    Lh__Report *report = report_new();
    Lh__ProcessReport *process = report_add_process(report, 1, 7, "shop");
    process->mode = gap == LH__GAP__SAMPLING_OFF ? LH__MODE__OFF : LH__MODE__SAMPLED;
    process->coverage = LH__COVERAGE__PARTIAL;
    process->reason = "a reason";
    LH_PB_SET(process, gap, gap);
    if (dropped)
        LH_PB_SET(report, dropped_snapshots, dropped);
    fake_agent_report(agent, report);
    Lh__StatusReply *status = site_ask(own, query_of(LH__QUERY__BODY_STATUS))->status;
    return status->n_problems ? status->problems[0]->what : "";
}

TEST(status_has_a_problem_only_while_there_is_one)
{
    struct site own = site_start();
    struct fake_agent agent = fake_agent_start(&own, "a", NULL);
    assert_contains(first_problem(&own, &agent, LH__GAP__LATE_START, 2), "Dropped snapshots");
    assert_string_equal(first_problem(&own, &agent, LH__GAP__LATE_START, 0), "");
    assert_contains(first_problem(&own, &agent, LH__GAP__LOST_SAMPLES, 0), "a reason");
    assert_contains(first_problem(&own, &agent, LH__GAP__SAMPLING_OFF, 0), "Sampling is off");
    fake_agent_stop(&agent);
    site_stop(&own);
}

TEST(pid_on_two_nodes_is_an_error)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOP);
    LH_PB_SET(query->top->select, pid, 7);
    assert_fails(try_asking(query), LH_USAGE, "add --node");
    query->top->select->node = "a";
    assert_int_equal(site_ask(&site, query)->top->live_bytes, 10 * SNAPSHOTS);
}

TEST(top_until_a_time_is_the_heap_as_it_was_then)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOP);
    query->top->select->service = "shop";
    LH_PB_SET(query->top->select, until_unix_ms, at_second(1234));
    assert_int_equal(site_ask(&site, query)->top->live_bytes, 2 * 12340);
}

TEST(diff_of_a_time_range_compares_its_very_ends)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_DIFF);
    query->diff->select->service = "mail";
    LH_PB_SET(query->diff->select, since_unix_ms, at_second(77));
    LH_PB_SET(query->diff->select, until_unix_ms, at_second(2345));
    Lh__DiffReply *diff = site_ask(&site, query)->diff;
    assert_int_equal(diff->before_bytes, 770);
    assert_int_equal(diff->after_bytes, 23450);
}

TEST(diff_names_an_id_that_does_not_exist)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_DIFF);
    query->diff->before_id = "3";
    query->diff->after_id = "60";
    assert_int_equal(site_ask(&site, query)->diff->delta_bytes, 570);
    query->diff->after_id = "999999";
    assert_fails(try_asking(query), LH_NOT_FOUND, "no snapshot 999999");
}

TEST(answer_of_many_pieces_arrives_whole)
{
    ProtobufCBinaryData lines =
        site_ask(&site, query_of(LH__QUERY__BODY_EXPORT_FILE))->export_file->contents;
    size_t count = 0;
    for (size_t i = 0; i < lines.len; i++)
        count += lines.data[i] == '\n';
    assert_int_equal(count, 3 * SNAPSHOTS);
    assert_true(lines.len > LH_MIB);
}

TEST(absent_nodes_are_named_in_status_and_in_answers)
{
    wait_until(site_ask(&site, query_of(LH__QUERY__BODY_STATUS))->status->nodes_connected == 0);
    assert_contains(site_ask(&site, query_of(LH__QUERY__BODY_STATUS))->status->problems[0]->what,
                    "Not connected: a, and 2 more");
    assert_contains(site_ask(&site, query_of(LH__QUERY__BODY_PS))->ps->notes[0], "out of date");
    Lh__SnapshotReply *taken = site_ask(&site, query_of(LH__QUERY__BODY_SNAPSHOT))->snapshot;
    assert_int_equal(taken->n_snapshots, 0);
    assert_string_equal(taken->notes[0], "a: its agent is not connected.");
}

TEST(unknown_query_is_refused_and_the_link_goes_on)
{
    assert_fails(try_asking(&(Lh__Query)LH__QUERY__INIT), LH_UNSUPPORTED, "upgrade");
    assert_ok(try_asking(query_of(LH__QUERY__BODY_STATUS)));
}

TEST(leaks_finds_a_short_stretch_of_sampling_in_a_long_history)
{
    enum { ON_S = 1000, OFF_S = 1040 };
    struct site own = site_start();
    struct fake_agent agent = fake_agent_start(&own, "a", NULL);
    Lh__Report *report = report_new();
    report_add_process(report, 1, 7, "shop");
    uint64_t stack = report_add_stack(report, NULL, 0);
    for (int64_t second = 1; second <= SNAPSHOTS; second++) {
        struct lh_snapshot *next = snapshot_of(second, stack, 10);
        next->paused = second < ON_S || second > OFF_S;
        next->resumed_age_ms = second < ON_S ? 0 : ON_S * LH_SECOND_MS;
        report_add_snapshot(report, 1, NULL, next);
    }
    fake_agent_report(&agent, report);
    Lh__LeaksReply *leaks = site_ask(&own, query_of(LH__QUERY__BODY_LEAKS))->leaks;
    assert_int_equal(leaks->since_unix_ms, at_second(ON_S));
    assert_int_equal(leaks->until_unix_ms, at_second(OFF_S));
    fake_agent_stop(&agent);
    site_stop(&own);
}

TEST(an_old_version_is_read_back_at_the_age_of_the_new_one)
{
    struct site fresh = site_start();
    struct fake_agent agent = fake_agent_start(&fresh, "n", NULL);
    Lh__Report *report = report_new();
    uint64_t stack = report_add_stack(report, NULL, 0);
    const struct {
        char *version;
        int64_t first_s, last_s, bytes_a_second;
    } lives[] = {{"1", 9, 900, 10}, {"2", 10, 200, 13}};
    for (size_t i = 0; i < LH_COUNT(lives); i++) {
        report_add_process(report, i + 1, (int64_t)i + 1, "shop")->version = lives[i].version;
        for (int64_t second = lives[i].first_s; second <= lives[i].last_s; second += 10)
            report_add_snapshot(report, i + 1, NULL,
                                snapshot_of(second, stack, lives[i].bytes_a_second * second));
    }
    fake_agent_report(&agent, report);
    Lh__Query *query = query_of(LH__QUERY__BODY_DIFF);
    query->diff->from_version = "1";
    query->diff->to_version = "2";
    Lh__DiffReply *diff = site_ask(&fresh, query)->diff;
    assert_int_equal(diff->before_bytes, 10 * 199);
    assert_int_equal(diff->after_bytes, 13 * 200);

    LH_PB_SET(query->diff->select, since_unix_ms, at_second(200));
    assert_int_equal(site_ask(&fresh, query)->diff->before_bytes, 10 * 209);
    fake_agent_stop(&agent);
    site_stop(&fresh);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_server_says_what_to_do_next),
        cmocka_unit_test(each_part_of_a_selection_narrows_it),
        cmocka_unit_test(selection_that_matches_nothing_lists_the_services),
        cmocka_unit_test(time_range_is_blamed_only_if_something_matches_outside_it),
        cmocka_unit_test(unknown_pid_gets_the_command_that_looks_for_it),
        cmocka_unit_test(status_has_a_problem_only_while_there_is_one),
        cmocka_unit_test(pid_on_two_nodes_is_an_error),
        cmocka_unit_test(top_until_a_time_is_the_heap_as_it_was_then),
        cmocka_unit_test(diff_of_a_time_range_compares_its_very_ends),
        cmocka_unit_test(diff_names_an_id_that_does_not_exist),
        cmocka_unit_test(answer_of_many_pieces_arrives_whole),
        cmocka_unit_test(absent_nodes_are_named_in_status_and_in_answers),
        cmocka_unit_test(leaks_finds_a_short_stretch_of_sampling_in_a_long_history),
        cmocka_unit_test(unknown_query_is_refused_and_the_link_goes_on),
        cmocka_unit_test(an_old_version_is_read_back_at_the_age_of_the_new_one),
    };
    site = site_start();
    add_process("a", "zone=east", 7, "shop");
    add_process("b", "zone=west", 7, "shop");
    add_process("c", "zone=east", 8, "mail");
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
