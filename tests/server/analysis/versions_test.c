#include "server/analysis/diff.h"
#include "tests/server/analysis/fixtures.h"

static Lh__DiffQuery one_to_two(void)
{
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    query.from_version = "1";
    query.to_version = "2";
    return query;
}

static Lh__DiffReply *compare(const struct lh_fleet *fleet)
{
    Lh__DiffQuery query = one_to_two();
    Lh__DiffReply *reply;
    assert_ok(diff_between(test_arena(), fleet, fleet, &query, &reply));
    return reply;
}

static struct lh_history *start(struct lh_fleet *fleet, const char *version)
{
    struct lh_history *process = fixture_process(fleet, "a", 1 + (int64_t)fleet->processes.count);
    process->version = version;
    return process;
}

/// Both versions fill a cache with age; the second also leaks.
static void live(struct lh_fleet *fleet, const char *version, int64_t age_s)
{
    start(fleet, version);
    for (int64_t at = 100; at <= age_s; at += 100) {
        if (*version == '1')
            HOLD(fleet, (double)at, {"fill#3@v1;main@v1", 10 * at, at});
        else
            HOLD(fleet, (double)at, {"fill#8@v2;main@v2", 10 * at, at}, {"leak@v2;main@v2", at, 1});
    }
}

TEST(many_old_processes_and_a_few_young_ones_differ_only_by_the_leak)
{
    AUTO_FLEET(fleet);
    for (int i = 0; i < 9; i++)
        live(&fleet, "1", 5000);
    live(&fleet, "2", 700);
    live(&fleet, "2", 700);
    for (int i = 0; i < 4; i++)
        live(&fleet, "2", 100);
    Lh__DiffReply *reply = compare(&fleet);
    assert_int_equal(reply->n_stacks, 1);
    assert_string_equal(reply->stacks[0]->frames[0]->function, "leak");
    assert_int_equal(reply->stacks[0]->delta_bytes, 700);
    assert_int_equal(reply->before_bytes, 7000);
    assert_int_equal(reply->from_version->processes, 9);
    assert_int_equal(reply->from_version->age_seconds, 700);
    assert_int_equal(reply->to_version->processes, 2);
    assert_int_equal(reply->n_notes, 1);
    assert_contains(reply->notes[0], "Left out 4 processes of version 2");
}

TEST(without_a_common_age_the_nearest_are_compared_with_a_warning)
{
    AUTO_FLEET(fleet);
    start(&fleet, "1");
    HOLD(&fleet, 5000, {"fill", 500, 5});
    HOLD(&fleet, 9000, {"fill", 900, 9});
    start(&fleet, "2");
    HOLD(&fleet, 100, {"fill", 100, 1});
    Lh__DiffReply *reply = compare(&fleet);
    assert_int_equal(reply->delta_bytes, -400);
    assert_contains(reply->notes[0], "no snapshots at a like age");
}

TEST(attached_processes_and_exits_count_only_where_there_is_nothing_else)
{
    AUTO_FLEET(fleet);
    start(&fleet, "1");
    HOLD(&fleet, 100, {"fill", 100, 1});
    HOLD(&fleet, 101, {"fill", 2, 1})->final = true;
    start(&fleet, "2");
    HOLD(&fleet, 101, {"fill", 10, 1})->attached = true;
    assert_int_equal(compare(&fleet)->delta_bytes, -90);
    assert_contains(compare(&fleet)->notes[0], "before the attach");
    start(&fleet, "2");
    HOLD(&fleet, 101, {"fill", 130, 1});
    start(&fleet, "2");
    HOLD(&fleet, 101, {"fill", 1, 1})->final = true;
    assert_int_equal(compare(&fleet)->delta_bytes, 30);
}

TEST(another_c_library_changes_no_stack_but_a_stripped_program_is_noted)
{
    AUTO_FLEET(fleet);
    start(&fleet, "1");
    HOLD(&fleet, 1, {"f@v1;main@v1;?10+4@libc.so.6", 5, 1}, {"?100+8@v1;main@v1", 7, 1});
    start(&fleet, "2");
    HOLD(&fleet, 1, {"f@v2;main@v2;?90+4@libc.so.6", 5, 1}, {"?100+8@v2;main@v2", 7, 1});
    Lh__DiffReply *reply = compare(&fleet);
    assert_int_equal(reply->n_stacks, 2);
    assert_int_equal(reply->stacks[0]->delta_bytes, 7);
    assert_contains(reply->notes[0], "--by module");
}

TEST(samples_that_workers_inherited_from_one_parent_count_once)
{
    int64_t margins[2];
    for (int is_inherited = 0; is_inherited <= 1; is_inherited++) {
        AUTO_FLEET(fleet);
        struct lh_row row = {.stack = fixture_stack(&fleet, "load"),
                             .live_bytes = 100 << 19,
                             .live_count = 100 << 19,
                             .samples = 100};
        if (is_inherited)
            row.inherited = (struct lh_cohort){row.live_bytes, row.samples};
        for (int i = 0; i < 32; i++)
            fixture_snapshot(&fleet, start(&fleet, i % 2 ? "1" : "2"), 1, &row, 1)->sample_bytes =
                1 << 19;
        margins[is_inherited] = compare(&fleet)->noise_bytes;
    }
    assert_in_range(100 * margins[1] / margins[0], 399, 400);
}

TEST(a_missing_version_is_named_and_two_services_are_refused)
{
    AUTO_FLEET(fleet);
    live(&fleet, "1", 100);
    Lh__DiffReply *reply = compare(&fleet);
    assert_int_equal(reply->processes, 0);
    assert_int_equal(reply->n_stacks, 0);
    assert_contains(reply->notes[0], "of version 2 has");

    start(&fleet, "1")->service = "bank";
    HOLD(&fleet, 1, {"f", 1, 1});
    Lh__DiffQuery query = one_to_two();
    assert_fails(diff_between(test_arena(), &fleet, &fleet, &query, &reply), LH_USAGE,
                 "both shop and bank have a version 1; add --service");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_old_processes_and_a_few_young_ones_differ_only_by_the_leak),
        cmocka_unit_test(without_a_common_age_the_nearest_are_compared_with_a_warning),
        cmocka_unit_test(attached_processes_and_exits_count_only_where_there_is_nothing_else),
        cmocka_unit_test(another_c_library_changes_no_stack_but_a_stripped_program_is_noted),
        cmocka_unit_test(samples_that_workers_inherited_from_one_parent_count_once),
        cmocka_unit_test(a_missing_version_is_named_and_two_services_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
