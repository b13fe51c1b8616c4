#include "tests/agent/probe/watched.h"

static struct watched after(const char *line)
{
    struct watched subject = watch("stack_subject", WORDS(EXACT));
    step(&subject, line);
    finish(&subject);
    return subject;
}

/// The one stack that passes through `function`, which must hold `count` blocks.
static struct lh_raw_stack only_stack(struct watched subject, const char *function, int64_t count)
{
    struct totals totals = allocated_under(subject.ledger, function);
    assert_int_equal(totals.count, count);
    assert_int_equal(totals.row_count, 1);
    return stack_of(subject.ledger, totals.row);
}

TEST(a_deep_stack_keeps_its_innermost_frames_and_says_that_it_was_cut)
{
    assert_false(only_stack(after("recurse 100"), "leaf", 1).truncated);
    struct lh_raw_stack stack = only_stack(after("recurse 50000"), "leaf", 1);
    assert_true(stack.truncated);
    assert_int_equal(stack.depth, LH_MAX_DEPTH);
    assert_string_equal(function_at(stack.addresses[0]), "leaf");
    assert_string_equal(function_at(stack.addresses[LH_MAX_DEPTH - 1]), "recurse");
}

TEST(stacks_that_differ_in_one_outer_frame_are_never_confused)
{
    struct watched subject = after("alternate 90000 3");
    only_stack(subject, "left", 60000);
    only_stack(subject, "right", 30000);
}

TEST(frames_of_changing_size_give_one_stack)
{
    struct lh_raw_stack stack = only_stack(after("shift_frames 800"), "leaf", 800);
    assert_false(stack.truncated);
    assert_string_equal(function_at(stack.addresses[2]), "outer_sized");
}

TEST(the_smallest_thread_stack_and_a_fiber_are_both_unwound)
{
    struct watched subject = after("on_small_thread 5");
    assert_false(only_stack(subject, "middle", 5).truncated);
    assert_string_equal(function_at(only_stack(subject, "outer_sized", 5).addresses[3]),
                        "in_fiber");
}

TEST(a_walk_on_a_signal_stack_stops_at_the_signal_and_says_so)
{
    struct lh_raw_stack stack = only_stack(after("on_signal_stack 3"), "leaf", 3);
    assert_string_equal(function_at(stack.addresses[1]), "in_handler");
    assert_true(stack.truncated);
}

TEST(a_garbage_frame_pointer_costs_only_the_frames_beyond_it)
{
    assert_int_equal(allocated_under(after("lie").ledger, "lying_frame").count, 2 * 4006);
}

TEST(generated_code_ends_a_stack_with_a_frame_that_is_the_same_wherever_it_was)
{
    struct lh_raw_stack stack = only_stack(after("from_generated_code 10"), "leaf", 10);
    assert_true(stack.truncated);
    assert_int_equal(stack.depth, 2);
    assert_null(stack.addresses[1].module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deep_stack_keeps_its_innermost_frames_and_says_that_it_was_cut),
        cmocka_unit_test(stacks_that_differ_in_one_outer_frame_are_never_confused),
        cmocka_unit_test(frames_of_changing_size_give_one_stack),
        cmocka_unit_test(the_smallest_thread_stack_and_a_fiber_are_both_unwound),
        cmocka_unit_test(a_walk_on_a_signal_stack_stops_at_the_signal_and_says_so),
        cmocka_unit_test(a_garbage_frame_pointer_costs_only_the_frames_beyond_it),
        cmocka_unit_test(generated_code_ends_a_stack_with_a_frame_that_is_the_same_wherever_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
