#include "proto/sample.h"
#include "tests/server/site.h"

enum { SAMPLES = 5000, DEEP_EVERY = 97, NODE = 0 };

static struct site site;

static int64_t at_second(int64_t second)
{
    return (SITE_EPOCH_SECONDS + second) * LH_SECOND_MS;
}

static Lh__CounterReport *add_reading(Lh__Report *report, uint64_t key, int64_t second,
                                      enum lh_counter counter, int64_t value)
{
    struct lh_sample sample = {0};
    lh_sample_add(&sample, counter, value);
    if (key && second % DEEP_EVERY == 0)
        lh_sample_add(&sample, LH_COUNTER_IN_ANONYMOUS, value);
    report_add_sample(report, key, at_second(second), &sample);
    return report->counters[report->n_counters - 1];
}

static Lh__CounterReport *add_sample(Lh__Report *report, uint64_t key, int64_t second,
                                     int64_t bytes)
{
    return add_reading(report, key, second, key ? LH_COUNTER_PRIVATE : LH_COUNTER_NODE_AVAILABLE,
                       bytes);
}

/// Process N grows by N bytes a second. The report is sent twice.
static int start(LH_UNUSED void **state)
{
    site = site_start();
    struct fake_agent agent = fake_agent_start(&site, "web-1", NULL);
    Lh__Report *report = report_new();
    for (int64_t key = 0; key <= 3; key++) {
        if (key != NODE)
            report_add_process(report, (uint64_t)key, key, "shop");
        for (int64_t second = 1; second <= SAMPLES; second++)
            add_sample(report, (uint64_t)key, second, key * second);
    }
    for (int sent = 0; sent < 2; sent++)
        assert_null(fake_agent_report(&agent, report)->refused);
    fake_agent_stop(&agent);
    return 0;
}

static int stop(LH_UNUSED void **state)
{
    site_stop(&site);
    return 0;
}

TEST(a_long_history_is_thinned_but_keeps_its_ends_and_its_deep_samples)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_COUNTERS);
    LH_PB_SET(query->counters->select, pid, 2);
    const Lh__CountersReply *reply = site_ask(&site, query)->counters;
    assert_int_equal(reply->n_series, 3);
    const Lh__Series *series = reply->series[0];
    assert_int_equal(series->n_points, 500);
    assert_int_equal(series->points[0]->value, 2);
    assert_int_equal(series->points[499]->value, 2 * SAMPLES);
    assert_int_equal(series->per_hour, 7200);
    assert_int_equal(reply->series[1]->n_points, SAMPLES / DEEP_EVERY);
    assert_true(reply->owners[reply->series[2]->owner]->is_node);

    LH_PB_SET(query->counters->select, since_unix_ms, at_second(11));
    LH_PB_SET(query->counters->select, until_unix_ms, at_second(20));
    assert_int_equal(site_ask(&site, query)->counters->series[0]->n_points, 10);
}

TEST(a_limit_keeps_those_that_grew_most)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_COUNTERS);
    query->counters->limit = 2;
    const Lh__CountersReply *reply = site_ask(&site, query)->counters;
    assert_true(reply->truncated);
    assert_int_equal(reply->processes_total, 3);
    assert_int_equal(reply->n_owners, 3);
    assert_int_equal(reply->owners[0]->pid, 3);
    assert_int_equal(reply->owners[1]->pid, 2);
}

TEST(a_node_that_is_away_is_named_and_a_viewer_may_not_command_one)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_COUNTERS);
    LH_PB_SET(query->counters, now, true);
    const Lh__CountersReply *reply = site_ask(&site, query)->counters;
    assert_true(reply->n_series > 0);
    assert_contains(reply->notes[0], "web-1");
    struct lh_credentials credentials = site_join(&site, "viewer", "ann");
    struct lh_client *viewer;
    Lh__Answer *answer;
    assert_ok(lh_client_connect(&credentials, &viewer));
    assert_fails(lh_client_ask(viewer, test_arena(), query, &answer), LH_DENIED, "operator");
    lh_client_destroy(viewer);
}

TEST(a_damaged_sample_is_refused)
{
    struct fake_agent agent = fake_agent_start(&site, "web-2", NULL);
    Lh__Report *report = report_new();
    add_sample(report, NODE, 1, 1)->body.len--;
    assert_non_null(fake_agent_report(&agent, report)->refused);
    fake_agent_stop(&agent);
}

TEST(a_rate_of_bytes_is_whole)
{
    struct fake_agent agent = fake_agent_start(&site, "web-3", NULL);
    Lh__Report *report = report_new();
    add_sample(report, NODE, 1, 0);
    add_sample(report, NODE, 8, 1);
    assert_null(fake_agent_report(&agent, report)->refused);
    fake_agent_stop(&agent);
    Lh__Query *query = query_of(LH__QUERY__BODY_COUNTERS);
    query->counters->select->node = "web-3";
    assert_true(site_ask(&site, query)->counters->series[0]->per_hour == 514);
}

/// The last two leak, and only one of them leaks memory. All the others gain a little.
TEST(triage_of_too_many_processes_keeps_those_that_leak_and_says_so)
{
    enum { MOST_JUDGED = 5000, CROWD = MOST_JUDGED + 10, PER_REPORT = 500 };
    struct site crowded = site_start();
    struct fake_agent agent = fake_agent_start(&crowded, "web-1", NULL);
    Lh__Report *report = report_new();
    for (int64_t pid = 1; pid <= CROWD; pid++) {
        bool leaks = pid >= CROWD - 1;
        enum lh_counter counter = pid == CROWD ? LH_COUNTER_OPEN_FILES : LH_COUNTER_PRIVATE;
        int64_t step = pid == CROWD ? 10 : leaks ? LH_MIB : 4096;
        report_add_process(report, (uint64_t)pid, pid, "shop");
        for (int64_t second = 1; second <= (leaks ? 20 : 2); second++)
            add_reading(report, (uint64_t)pid, second, counter, step * second);
        if (pid % PER_REPORT == 0 || pid == CROWD) {
            assert_null(fake_agent_report(&agent, report)->refused);
            report = report_new();
        }
    }
    const Lh__TriageReply *reply = site_ask(&crowded, query_of(LH__QUERY__BODY_TRIAGE))->triage;
    assert_int_equal(reply->n_processes, MOST_JUDGED);
    assert_int_equal(reply->process_totals->growing, 2);
    assert_int_equal(reply->processes[0]->pid, CROWD - 1);
    assert_int_equal(reply->processes[1]->cause, LH__BYTES_BY_CAUSE__CAUSE__FILES);
    assert_contains(reply->notes[0], "Left out the 10 processes");
    fake_agent_stop(&agent);
    site_stop(&crowded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_history_is_thinned_but_keeps_its_ends_and_its_deep_samples),
        cmocka_unit_test(a_limit_keeps_those_that_grew_most),
        cmocka_unit_test(a_node_that_is_away_is_named_and_a_viewer_may_not_command_one),
        cmocka_unit_test(a_damaged_sample_is_refused),
        cmocka_unit_test(a_rate_of_bytes_is_whole),
        cmocka_unit_test(triage_of_too_many_processes_keeps_those_that_leak_and_says_so),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
