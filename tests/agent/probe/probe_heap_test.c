#include <signal.h>
#include <stdio.h>

#include "proto/module_id.h"
#include "proto/size_class.h"
#include "tests/agent/probe/watched.h"

enum { DEFAULT_SAMPLE_BYTES = 512 << 10 };

static const char *const allocators[] = {"LD_PRELOAD=", "LD_PRELOAD=libjemalloc.so.2"};

static const char *const calls[] = {"calloc",       "realloc",        "growing_realloc",
                                    "reallocarray", "posix_memalign", "aligned_alloc",
                                    "memalign",     "valloc"};

TEST(exact_mode_gives_exact_bytes_and_counts)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "keep 500000 96");
    step(&subject, "churn 100000 4000");
    step(&subject, "lose 1000 4096");
    step(&subject, "release 1234");
    assert_holds(subject.ledger, "keep", 500000 - 1234, 96);
    assert_holds(subject.ledger, "lose", 1000, 4096);
    assert_int_equal(allocated_in(subject.ledger, "churn").row_count, 0);
    assert_int_equal(allocated_in(subject.ledger, "keep").freed_samples, 1234);
    assert_int_equal(allocated_in(subject.ledger, "keep").row->size_class, LH_SIZE_TINY);
    assert_int_equal(allocated_in(subject.ledger, "lose").row->size_class, LH_SIZE_MEDIUM);
    assert_int_equal(status_of(subject.ledger).lost_samples, 0);
    finish(&subject);
}

TEST(one_stack_has_a_row_and_a_count_of_frees_for_each_size_class)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    for (unsigned above = LH_SIZE_SMALL; above < LH_SIZE_CLASS_COUNT; above++) {
        int from_bytes = (int)lh_size_class_from_bytes(above);
        step(&subject, test_text("keep 1 %d", from_bytes));
        step(&subject, test_text("keep %u %d", above + 1, from_bytes - 1));
        step(&subject, test_text("release %u", above));
    }
    assert_int_equal(allocated_in(subject.ledger, "keep").row_count, 5);
    uint64_t stack = allocated_in(subject.ledger, "keep").row->stack;
    struct lh_snapshot snapshot = snapshot_of(subject.ledger);
    for (size_t i = 0; i < snapshot.row_count; i++) {
        const struct lh_row *row = &snapshot.rows[i];
        if (row->stack != stack)
            continue;
        bool is_last = row->size_class == LH_SIZE_HUGE;
        int64_t largest_bytes = is_last ? 0 : lh_size_class_from_bytes(row->size_class + 1) - 1;
        assert_int_equal(row->live_bytes,
                         lh_size_class_from_bytes(row->size_class) + largest_bytes);
        assert_int_equal(row->freed_samples, is_last ? 0 : row->size_class + 1);
    }
    finish(&subject);
}

TEST(exact_mode_holds_ten_million_blocks)
{
    emulator_is_slow_at_this();
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "keep 10000000 8");
    assert_holds(subject.ledger, "keep", 10000000, 8);
    step(&subject, "release 9999999");
    assert_holds(subject.ledger, "keep", 1, 8);
    finish(&subject);
}

TEST(empty_blocks_are_counted)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "lose 7 0");
    assert_holds(subject.ledger, "lose", 7, 0);
    finish(&subject);
}

TEST(blocks_too_close_together_for_the_filter_to_count_are_all_freed)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT, allocators[1]));
    step(&subject, "keep 50000 8");
    step(&subject, "release 49999");
    assert_holds(subject.ledger, "keep", 1, 8);
    finish(&subject);
}

TEST(every_call_counts_once_over_each_allocator)
{
    for (size_t i = 0; i < LH_COUNT(allocators); i++) {
        struct watched subject = watch("heap_subject", WORDS(EXACT, allocators[i]));
        for (size_t j = 0; j < LH_COUNT(calls); j++) {
            step(&subject, test_text("%s 100 640", calls[j]));
            assert_holds(subject.ledger, test_text("by_%s", calls[j]), 100, 640);
            step(&subject, "release 100");
            assert_holds(subject.ledger, test_text("by_%s", calls[j]), 0, 0);
        }
        finish(&subject);
    }
}

TEST(pvalloc_counts_the_bytes_asked_for)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "pvalloc 10 5000");
    assert_holds(subject.ledger, "by_pvalloc", 10, 5000);
    finish(&subject);
}

TEST(every_call_is_estimated_without_bias_over_each_allocator)
{
    for (size_t i = 0; i < LH_COUNT(allocators); i++) {
        struct watched subject =
            watch("heap_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=32K", allocators[i]));
        for (size_t j = 0; j < LH_COUNT(calls); j++) {
            const char *function = test_text("by_%s", calls[j]);
            step(&subject, test_text("%s 10000 3840", calls[j]));
            assert_estimates(allocated_in(subject.ledger, function).bytes, 38400000, 32768);
            step(&subject, "release 10000");
            assert_holds(subject.ledger, function, 0, 0);
        }
        finish(&subject);
    }
}

TEST(estimates_are_unbiased_for_blocks_below_at_and_above_the_mean)
{
    static const int64_t sizes[] = {24, 1000, 4096, 9000, 200000};
    for (size_t i = 0; i < LH_COUNT(sizes); i++) {
        int64_t count = 40000000 / sizes[i];
        struct watched subject = watch("heap_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=4096"));
        step(&subject, test_text("lose %ld %ld", count, sizes[i]));
        struct totals lost = allocated_in(subject.ledger, "lose");
        assert_estimates(lost.bytes, count * sizes[i], 4096);
        assert_estimates(lost.count * sizes[i], count * sizes[i], 4096);
        finish(&subject);
    }
}

TEST(sampling_is_the_default_and_a_free_takes_back_what_its_birth_added)
{
    struct watched subject = watch("heap_subject", NULL);
    assert_int_equal(status_of(subject.ledger).sample_bytes, DEFAULT_SAMPLE_BYTES);
    step(&subject, "keep 1 16000000");
    step(&subject, "keep 1000 100000");
    struct totals kept = allocated_in(subject.ledger, "keep");
    assert_estimates(kept.bytes, 116000000, DEFAULT_SAMPLE_BYTES);
    assert_in_range(kept.samples, 100, 300);
    step(&subject, "release 1000");
    assert_holds(subject.ledger, "keep", 1, 16000000);
    finish(&subject);
}

TEST(threads_that_allocate_once_are_estimated_without_bias)
{
    emulator_is_slow_at_this();
    struct watched subject = watch("heap_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=64K"));
    step(&subject, "a_thread_for_each 3000 16384");
    assert_estimates(allocated_in(subject.ledger, "lose").bytes, 3000 * 16384, 65536);
    finish(&subject);
}

TEST(threads_lose_nothing_in_exact_mode)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "in_threads 200000 48");
    assert_holds(subject.ledger, "keep", 200000, 48);
    assert_holds(subject.ledger, "churn", 0, 0);
    step(&subject, "release 200000");
    assert_holds(subject.ledger, "keep", 0, 0);
    assert_int_equal(status_of(subject.ledger).lost_samples, 0);
    finish(&subject);
}

TEST(threads_lose_no_free_in_sampled_mode)
{
    struct watched subject = watch("heap_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=512"));
    step(&subject, "in_threads 400000 100");
    assert_estimates(allocated_in(subject.ledger, "keep").bytes, 40000000, 512);
    assert_holds(subject.ledger, "churn", 0, 0);
    finish(&subject);
}

TEST(failed_calls_change_nothing)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "keep 3 100");
    step(&subject, "fail");
    assert_holds(subject.ledger, "keep", 3, 100);
    assert_holds(subject.ledger, "fail", 0, 0);
    assert_int_equal(allocated_in(subject.ledger, "keep").freed_samples, 0);
    step(&subject, "release 2");
    step(&subject, "keep 1 100");
    assert_holds(subject.ledger, "keep", 2, 100);
    finish(&subject);
}

TEST(sampling_goes_on_after_absurd_sizes)
{
    struct watched subject = watch("heap_subject", NULL);
    step(&subject, "fail");
    step(&subject, "lose 4 30000000");
    assert_holds(subject.ledger, "lose", 4, 30000000);
    finish(&subject);
}

TEST(a_realloc_to_zero_is_a_free)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "shrink_to_nothing 100 64");
    assert_holds(subject.ledger, "shrink_to_nothing", 0, 0);
    finish(&subject);
}

TEST(errno_and_floating_point_flags_are_untouched)
{
    struct watched subject = watch("heap_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=100"));
    step(&subject, "check_state_is_untouched 100000 90");
    finish(&subject);
}

TEST(a_stack_runs_from_the_caller_to_the_entry_point_in_the_named_file)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "lose 1 1");
    struct lh_raw_stack stack = stack_of(subject.ledger, allocated_in(subject.ledger, "lose").row);
    assert_false(stack.truncated);
    assert_string_equal(function_at(stack.addresses[stack.depth - 1]), "_start");
    const struct lh_module *program = stack.addresses[0].module;
    assert_string_equal(program->path, test_built("tests/heap_subject"));
    FILE *file = fopen(program->path, "re");
    struct lh_module_id id;
    assert_ok(lh_module_id_of_file(fileno(file), &id));
    fclose(file);
    assert_string_equal(program->id, id.text);
    finish(&subject);
}

TEST(blocks_stay_in_the_cohort_of_their_birth)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "keep 10 100");
    size_t first = allocated_in(subject.ledger, "keep").row->cohort_count - 1;
    wait_until(snapshot_of(subject.ledger).age_ms > 1000 * (int64_t)first + 1100);
    step(&subject, "keep 5 100");
    step(&subject, "release 1");
    const struct lh_row *row = allocated_in(subject.ledger, "keep").row;
    assert_true(row->cohort_count > first + 1);
    assert_int_equal(row->cohorts[first].bytes, 1000);
    assert_int_equal(row->cohorts[row->cohort_count - 1].samples, 4);

    step(&subject, "release 6");
    row = allocated_in(subject.ledger, "keep").row;
    assert_int_equal(row->cohort_count, first + 1);
    assert_int_equal(row->cohorts[first].bytes, 800);
    assert_int_equal(row->freed_samples, 7);
    finish(&subject);
}

TEST(the_heap_outlives_a_sigkill)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    child_write(&subject.child, "lose_and_die 64 1048576\n");
    assert_int_equal(child_wait(&subject.child), 128 + SIGKILL);
    assert_holds(subject.ledger, "lose", 64, 1048576);
    assert_false(snapshot_of(subject.ledger).final);
}

TEST(a_ledger_can_be_read_while_it_is_written_and_after_a_kill_at_any_moment)
{
    struct watched subject = watch("heap_subject", WORDS(EXACT));
    step(&subject, "keep 100 64");
    child_write(&subject.child, "churn 100000000000 1000\n");
    wait_until(allocated_in(subject.ledger, "churn").count == 1);
    for (int i = 0; i < 200; i++)
        assert_in_range(allocated_in(subject.ledger, "churn").bytes, 0, 1000);
    child_stop(&subject.child, SIGKILL);
    assert_in_range(allocated_in(subject.ledger, "churn").bytes, 0, 1000);
    assert_holds(subject.ledger, "keep", 100, 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_mode_gives_exact_bytes_and_counts),
        cmocka_unit_test(one_stack_has_a_row_and_a_count_of_frees_for_each_size_class),
        cmocka_unit_test(exact_mode_holds_ten_million_blocks),
        cmocka_unit_test(empty_blocks_are_counted),
        cmocka_unit_test(blocks_too_close_together_for_the_filter_to_count_are_all_freed),
        cmocka_unit_test(every_call_counts_once_over_each_allocator),
        cmocka_unit_test(pvalloc_counts_the_bytes_asked_for),
        cmocka_unit_test(every_call_is_estimated_without_bias_over_each_allocator),
        cmocka_unit_test(estimates_are_unbiased_for_blocks_below_at_and_above_the_mean),
        cmocka_unit_test(sampling_is_the_default_and_a_free_takes_back_what_its_birth_added),
        cmocka_unit_test(threads_that_allocate_once_are_estimated_without_bias),
        cmocka_unit_test(threads_lose_nothing_in_exact_mode),
        cmocka_unit_test(threads_lose_no_free_in_sampled_mode),
        cmocka_unit_test(failed_calls_change_nothing),
        cmocka_unit_test(sampling_goes_on_after_absurd_sizes),
        cmocka_unit_test(a_realloc_to_zero_is_a_free),
        cmocka_unit_test(errno_and_floating_point_flags_are_untouched),
        cmocka_unit_test(a_stack_runs_from_the_caller_to_the_entry_point_in_the_named_file),
        cmocka_unit_test(blocks_stay_in_the_cohort_of_their_birth),
        cmocka_unit_test(the_heap_outlives_a_sigkill),
        cmocka_unit_test(a_ledger_can_be_read_while_it_is_written_and_after_a_kill_at_any_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
