// One bug is one finding, and two are two.
#include "tests/server/analysis/simulator.h"

static const struct world one_process = {
    .nodes = 1, .snapshots = 30, .window_s = 29, .youngest_s = 0.5, .oldest_s = 1};

static const char *blamed(const Lh__Finding *finding)
{
    return finding->frames[finding->blame]->function;
}

/// Adds forty paths that each leak too little to show, with a frame of their own between these.
static Lh__LeaksReply *judge_scattered(const char *inner, const char *outer, struct source beside)
{
    AUTO_FLEET(fleet);
    struct source sources[42] = {beside};
    for (int i = 1; i <= 40; i++)
        sources[i] = (struct source){test_text("%s;?%x+4@lib;%s", inner, i, outer), LEAKS, 0.06};
    simulate(&fleet, 1, one_process, sources);
    return judge(&fleet);
}

TEST(thin_paths_pool_under_the_function_that_allocates)
{
    Lh__LeaksReply *reply = judge_scattered("malloc;remember", "main",
                                            (struct source){"malloc;load;main", START_UP, 80});
    assert_int_equal(count_verdicts(reply, LH__VERDICT__LEAK), 1);
    assert_string_equal(blamed(reply->findings[0]), "remember");
    assert_in_range(reply->findings[0]->stacks, 25, 40);
}

TEST(thin_paths_pool_under_the_caller_of_a_library)
{
    Lh__LeaksReply *reply = judge_scattered(
        "malloc;db_get@lib", "prepare@lib;find_user@app;serve@app;main@app",
        (struct source){"malloc;db_get@lib;insert@lib;load@app;main@app", START_UP, 80});
    assert_int_equal(count_verdicts(reply, LH__VERDICT__LEAK), 1);
    assert_string_equal(blamed(reply->findings[0]), "find_user");
}

TEST(a_named_caller_is_blamed_before_an_offset)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, one_process, {"?10+4@app;?20+4@app;compile@app;main@app", LEAKS, 3});
    assert_string_equal(blamed(judge(&fleet)->findings[0]), "compile");
}

TEST(the_blocks_of_one_object_are_one_finding)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, one_process, {"operator new();new_buffer;open_session#3;main", LEAKS, 6},
             {"operator new();std::string::grow();open_session#2;main", LEAKS, 3},
             {"malloc;copy_name;open_session#1;main", LEAKS, 2});
    Lh__LeaksReply *reply = judge(&fleet);
    assert_int_equal(reply->n_findings, 1);
    assert_int_equal(reply->findings[0]->stacks, 3);
    assert_string_equal(reply->findings[0]->frames[1]->function, "new_buffer");
    assert_string_equal(blamed(reply->findings[0]), "open_session");
}

TEST(bugs_under_a_shared_wrapper_stay_apart)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, one_process, {"malloc;get;first;loop;main", LEAKS, 40},
             {"malloc;get;second;loop;main", LEAKS, 2},
             {"malloc;get;load;loop;main", START_UP, 40});
    Lh__LeaksReply *reply = judge(&fleet);
    assert_int_equal(count_verdicts(reply, LH__VERDICT__LEAK), 2);
    assert_string_equal(blamed(reply->findings[0]), "first");
    assert_string_equal(blamed(reply->findings[1]), "second");
}

TEST(bugs_that_share_only_main_stay_apart)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, one_process,
             {"malloc;first@app;?50+4@app;?10+4@libc.so.6;?20+4@app", LEAKS, 3},
             {"malloc;second@app;?50+8@app;?10+4@libc.so.6;?20+4@app", LEAKS, 3});
    assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), 2);
}

TEST(the_leaking_line_is_shown_and_not_its_larger_neighbour)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, one_process, {"malloc;serve#10@app;main@app", FILLS, 500, 4},
             {"malloc;serve#20@app;main@app", LEAKS, 3});
    Lh__LeaksReply *reply = judge(&fleet);
    assert_int_equal(reply->n_findings, 2);
    assert_int_equal(reply->findings[0]->verdict, LH__VERDICT__LEAK);
    assert_int_equal(reply->findings[0]->frames[1]->line, 20);
    assert_string_not_equal(reply->findings[0]->id, reply->findings[1]->id);
}

TEST(one_odd_path_does_not_split_a_scattered_leak)
{
    AUTO_FLEET(fleet);
    struct source sources[22] = {{"malloc;remember;odd;main", WARMS_UP, 90, 14}};
    for (int i = 1; i <= 20; i++)
        sources[i] = (struct source){test_text("malloc;remember;f%d;main", i), LEAKS, 1.5};
    simulate(&fleet, 1, one_process, sources);
    assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), 1);
}

TEST(steps_that_follow_one_another_do_not_pool_into_a_leak)
{
    for (int seed = 0; seed < 20; seed++) {
        AUTO_FLEET(fleet);
        struct source sources[7] = {0};
        for (int i = 0; i < 6; i++)
            sources[i] =
                (struct source){test_text("malloc;f%d;serve;main", i), ONE_OFF, 4, 3 + 5 * i};
        simulate(&fleet, seed, one_process, sources);
        assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thin_paths_pool_under_the_function_that_allocates),
        cmocka_unit_test(thin_paths_pool_under_the_caller_of_a_library),
        cmocka_unit_test(a_named_caller_is_blamed_before_an_offset),
        cmocka_unit_test(the_blocks_of_one_object_are_one_finding),
        cmocka_unit_test(bugs_under_a_shared_wrapper_stay_apart),
        cmocka_unit_test(bugs_that_share_only_main_stay_apart),
        cmocka_unit_test(the_leaking_line_is_shown_and_not_its_larger_neighbour),
        cmocka_unit_test(one_odd_path_does_not_split_a_scattered_leak),
        cmocka_unit_test(steps_that_follow_one_another_do_not_pool_into_a_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
