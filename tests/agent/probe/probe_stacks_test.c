#include "agent/probe/ledger.h"
#include "tests/agent/control/inject/attaching.h"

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

TEST(a_walk_from_a_signal_stack_goes_on_through_the_interrupted_code)
{
    struct lh_raw_stack stack = only_stack(after("on_signal_stack 3"), "in_handler", 3);
    size_t raisers = 0;
    for (size_t i = 0; i < stack.depth; i++)
        raisers += strcmp(function_at(stack.addresses[i]), "on_signal_stack") == 0;
    assert_int_equal(raisers, 1);
    assert_false(stack.truncated);
}

TEST(an_interrupted_frame_is_at_its_very_instruction)
{
    struct lh_raw_stack stack = only_stack(after("fault"), "on_fault", 1);
    assert_string_equal(function_at(stack.addresses[4]), "faults_at_once");
    assert_string_equal(function_at(stack.addresses[5]), "fault");
    assert_false(stack.truncated);
}

TEST(a_signal_frame_is_unwound_within_the_smallest_thread_stack)
{
    assert_false(only_stack(after("on_new_thread 1"), "fault_in_thread", 1).truncated);
}

TEST(a_thread_may_be_first_sampled_while_it_asks_for_its_own_bounds)
{
    assert_true(allocated_under(after("on_new_thread 0").ledger, "ask_for_bounds").count > 0);
}

TEST(unwinding_does_not_wait_for_the_loader)
{
    struct watched subject = after("while_loader_is_locked");
    assert_false(only_stack(subject, "small", 1).truncated);
    assert_false(only_stack(subject, "faults_at_once", 1).truncated);
}

TEST(a_library_loaded_where_another_was_gets_its_own_names)
{
    for (int has_build_id = 0; has_build_id < 2; has_build_id++) {
        struct watched subject = after(test_text("through_twins 5 %d", has_build_id));
        assert_string_equal(function_at(only_stack(subject, "small", 15).addresses[2]),
                            "through_twins");
        assert_string_equal(function_at(only_stack(subject, "large", 20).addresses[2]),
                            "through_twins");
    }
}

TEST(a_garbage_frame_pointer_costs_only_the_frames_beyond_it)
{
    assert_int_equal(allocated_under(after("lie").ledger, "lying_frame").count, 2 * 4006);
}

TEST(generated_code_with_no_frame_pointer_ends_a_stack_that_is_the_same_wherever_it_was)
{
    struct lh_raw_stack stack = only_stack(after("from_frameless_code 12"), "leaf", 12);
    assert_true(stack.truncated);
    assert_int_equal(stack.depth, 2);
    assert_null(stack.addresses[1].module);
}

TEST(generated_code_is_crossed_by_its_frame_pointers)
{
    struct lh_raw_stack stack = only_stack(after("from_framed_code 10"), "leaf", 10);
    assert_null(stack.addresses[1].module);
    assert_string_equal(function_at(stack.addresses[2]), "from_framed_code");
    assert_false(stack.truncated);
}

TEST(the_main_stack_is_known_after_an_attach_through_another_thread)
{
    struct watched subject = start_unprobed("stack_subject", NULL, "lend_second_thread");
    attach_to(&subject, NULL);
    step(&subject, "from_framed_code 10");
    finish(&subject);
    struct lh_raw_stack stack = only_stack(subject, "leaf", 10);
    assert_false(stack.truncated);
    assert_string_equal(function_at(stack.addresses[2]), "from_framed_code");
}

TEST(endless_recompiling_loses_no_sample_and_leaves_room_for_native_stacks)
{
    emulator_is_slow_at_this();
    struct watched subject = watch("stack_subject", WORDS(EXACT));
    step(&subject, test_text("from_framed_code %d", LEDGER_MAX_STACKS + 1000));
    step(&subject, "recurse 20");
    finish(&subject);
    assert_int_equal(status_of(subject.ledger).lost_samples, 0);
    assert_int_equal(allocated_in(subject.ledger, "leaf").count, LEDGER_MAX_STACKS + 1001);
    assert_false(only_stack(subject, "recurse", 1).truncated);
}

TEST(the_probe_has_no_part_of_the_unwinder_that_exceptions_use)
{
    struct child nm =
        child_run(WORDS("nm", test_built("lib/libleakhound.so")), (struct child_options){0});
    assert_contains(child_output(&nm), " malloc\n");
    assert_lacks(child_output(&nm), "_Unwind_");
    assert_lacks(child_output(&nm), "backtrace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deep_stack_keeps_its_innermost_frames_and_says_that_it_was_cut),
        cmocka_unit_test(stacks_that_differ_in_one_outer_frame_are_never_confused),
        cmocka_unit_test(frames_of_changing_size_give_one_stack),
        cmocka_unit_test(the_smallest_thread_stack_and_a_fiber_are_both_unwound),
        cmocka_unit_test(a_walk_from_a_signal_stack_goes_on_through_the_interrupted_code),
        cmocka_unit_test(an_interrupted_frame_is_at_its_very_instruction),
        cmocka_unit_test(a_signal_frame_is_unwound_within_the_smallest_thread_stack),
        cmocka_unit_test(a_thread_may_be_first_sampled_while_it_asks_for_its_own_bounds),
        cmocka_unit_test(unwinding_does_not_wait_for_the_loader),
        cmocka_unit_test(a_library_loaded_where_another_was_gets_its_own_names),
        cmocka_unit_test(a_garbage_frame_pointer_costs_only_the_frames_beyond_it),
        cmocka_unit_test(
            generated_code_with_no_frame_pointer_ends_a_stack_that_is_the_same_wherever_it_was),
        cmocka_unit_test(generated_code_is_crossed_by_its_frame_pointers),
        cmocka_unit_test(the_main_stack_is_known_after_an_attach_through_another_thread),
        cmocka_unit_test(endless_recompiling_loses_no_sample_and_leaves_room_for_native_stacks),
        cmocka_unit_test(the_probe_has_no_part_of_the_unwinder_that_exceptions_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
