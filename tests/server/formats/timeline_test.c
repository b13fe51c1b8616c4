#include "server/formats/timeline.h"
#include "tests/support/check.h"

static struct timeline timeline;

static int release(LH_UNUSED void **state)
{
    timeline_deinit(&timeline);
    timeline.every_ms = 0;
    return 0;
}

static int64_t place(size_t process, int64_t unix_ms, enum time_source source, uint64_t content)
{
    int64_t placed;
    assert_ok(timeline_place(
        &timeline, process,
        (struct moment){.unix_ms = unix_ms, .source = source, .content = content << 1}, &placed));
    return placed;
}

static enum time_doubt doubt(void)
{
    struct lh_history processes[2] = {0};
    return timeline_finish(&timeline, &(struct lh_fleet){.processes = {processes, 2, 2}}).doubt;
}

TEST(ties_keep_the_order_given_and_a_repeat_keeps_its_time)
{
    assert_int_equal(place(0, 60000, TIME_FROM_CONTENT, 1), 60000);
    assert_int_equal(place(0, 60000, TIME_FROM_CONTENT, 2), 60001);
    assert_int_equal(place(0, 60000, TIME_FROM_CONTENT, 2), 60001);
    assert_int_equal(place(1, 60000, TIME_FROM_CONTENT, 3), 60000);
    assert_int_equal(doubt(), TIMES_MOSTLY_TIE);
}

TEST(very_many_ties_each_get_the_next_free_time)
{
    enum { TIES = 300000 };
    assert_int_equal(place(0, 60002, TIME_FROM_CONTENT, TIES), 60002);
    for (int i = 0; i < TIES; i++)
        assert_int_equal(place(0, 60000, TIME_FROM_CONTENT, i), 60000 + i + (i >= 2));
    assert_int_equal(place(0, 60000, TIME_FROM_CONTENT, 1), 60001);
}

TEST(ties_do_no_harm_over_enough_minutes)
{
    for (int i = 0; i < 10; i++)
        place(0, i / 2 * LH_MINUTE_MS, TIME_FROM_CONTENT, i);
    assert_int_equal(doubt(), TIMES_SOME_TIE);
}

TEST(processes_that_dump_together_do_not_look_copied)
{
    for (int i = 0; i < 10; i++)
        place(i % 2, i / 2 * LH_MINUTE_MS, TIME_FROM_DATE, i);
    assert_int_equal(doubt(), TIMES_ARE_DATES);
}

TEST(a_spacing_outranks_the_files_times_but_for_the_first)
{
    timeline.every_ms = 20000;
    for (int i = 0; i < 4; i++)
        assert_int_equal(place(0, 60000, TIME_FROM_CONTENT, 1), 60000 + i * 20000);
    assert_int_equal(doubt(), TIMES_SOUND);
    timeline.every_ms = INT64_MAX;
    int64_t placed;
    assert_fails(timeline_place(&timeline, 0, (struct moment){0}, &placed), LH_LIMIT, "9999");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(ties_keep_the_order_given_and_a_repeat_keeps_its_time, release),
        cmocka_unit_test_teardown(very_many_ties_each_get_the_next_free_time, release),
        cmocka_unit_test_teardown(ties_do_no_harm_over_enough_minutes, release),
        cmocka_unit_test_teardown(processes_that_dump_together_do_not_look_copied, release),
        cmocka_unit_test_teardown(a_spacing_outranks_the_files_times_but_for_the_first, release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
