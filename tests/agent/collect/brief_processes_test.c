#include "agent/collect/crowd.h"
#include "tests/support/check.h"

#define START_MS (20000 * LH_DAY_MS)

enum { ALLOWANCE = 10 };

static bool admits(struct crowd *crowd, const char *service, int64_t age_ms, const char *ending,
                   int64_t now_ms)
{
    Lh__ProcessReport process = LH__PROCESS_REPORT__INIT;
    process.service = (char *)service;
    process.started_unix_ms = START_MS + now_ms - age_ms;
    process.has_ended_unix_ms = ending != NULL;
    process.exit_reason = (char *)ending;
    return crowd_admits(crowd, &process, START_MS + now_ms, now_ms);
}

static int flood(struct crowd *crowd, const char *ending, int64_t now_ms)
{
    int admitted = 0;
    for (int i = 0; i < 100; i++)
        admitted += admits(crowd, "web", 5, ending, now_ms);
    return admitted;
}

static struct lh_error *take_count(void *owner, const Lh__LeftOut *count)
{
    *(Lh__LeftOut *)owner = *count;
    return NULL;
}

static Lh__LeftOut told(struct crowd *crowd, int64_t now_ms)
{
    Lh__LeftOut count = LH__LEFT_OUT__INIT;
    assert_ok(crowd_tell(crowd, now_ms, take_count, &count));
    return count;
}

TEST(a_flood_of_one_kind_of_end_hides_no_other_kind_and_no_other_service)
{
    LH_AUTO(crowd_deinit) struct crowd crowd = {ALLOWANCE, LH_MINUTE_MS, {0}};
    assert_int_equal(flood(&crowd, "exit", 0), ALLOWANCE);
    assert_int_equal(flood(&crowd, "killed by SIGTERM", 0), 0);
    assert_int_equal(flood(&crowd, NULL, 0), 0);
    assert_int_equal(flood(&crowd, "exit status 1", 0), ALLOWANCE);
    assert_int_equal(flood(&crowd, "killed by SIGSEGV", 0), ALLOWANCE);
    assert_int_equal(flood(&crowd, "likely OOM kill", 0), ALLOWANCE);
    assert_true(admits(&crowd, "web", LH_MINUTE_MS, NULL, 0));
    assert_true(admits(&crowd, "cron", 5, "exit", 0));
    Lh__LeftOut count = told(&crowd, 0);
    assert_int_equal(count.processes, 500 - 4 * ALLOWANCE);
    assert_int_equal(count.failures, 300 - 3 * ALLOWANCE);
    assert_int_equal(told(&crowd, 1).processes, 0);
}

TEST(the_allowance_comes_back_and_each_day_has_its_own_count)
{
    LH_AUTO(crowd_deinit) struct crowd crowd = {ALLOWANCE, LH_MINUTE_MS, {0}};
    flood(&crowd, "exit", 0);
    assert_int_equal(flood(&crowd, "exit", CROWD_REFILL_MS / 2), ALLOWANCE / 2);
    assert_int_equal(told(&crowd, LH_DAY_MS).since_unix_ms, START_MS);
    assert_int_equal(crowd.services.count, 0);
    assert_int_equal(flood(&crowd, "exit", LH_DAY_MS), ALLOWANCE);
    Lh__LeftOut count = told(&crowd, LH_DAY_MS);
    assert_int_equal(count.since_unix_ms, START_MS + LH_DAY_MS);
    assert_int_equal(count.processes, 100 - ALLOWANCE);
}

TEST(a_new_service_for_each_process_is_no_way_round)
{
    LH_AUTO(crowd_deinit) struct crowd crowd = {ALLOWANCE, LH_MINUTE_MS, {0}};
    int admitted = 0;
    for (int i = 0; i < 3 * CROWD_MOST_SERVICES; i++)
        admitted += admits(&crowd, test_text("job-%d", i), 5, "exit", 0);
    assert_int_equal(admitted, CROWD_MOST_SERVICES + ALLOWANCE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_one_kind_of_end_hides_no_other_kind_and_no_other_service),
        cmocka_unit_test(the_allowance_comes_back_and_each_day_has_its_own_count),
        cmocka_unit_test(a_new_service_for_each_process_is_no_way_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
