#include "agent/collect/coverage.h"
#include "tests/support/check.h"

#define MIB ((int64_t)LH_MIB)

static Lh__ProcessReport judge(struct coverage *coverage, int64_t heap_bytes, int64_t sample_bytes,
                               int64_t lost_samples)
{
    struct compact_snapshot snapshot = {
        .heading = {.sample_bytes = sample_bytes, .lost_samples = lost_samples},
        .live_bytes[LH__KIND__HEAP] = heap_bytes};
    Lh__ProcessReport report = LH__PROCESS_REPORT__INIT;
    report.mode = sample_bytes ? LH__MODE__SAMPLED : LH__MODE__OFF;
    assert_ok(coverage_judge(coverage, &snapshot, test_arena(), &report));
    assert_int_equal(report.reason == NULL, report.coverage == LH__COVERAGE__FULL);
    return report;
}

static Lh__Gap gap_of(int64_t private_bytes, int64_t heap_bytes, int64_t sample_bytes)
{
    return judge(&(struct coverage){.private_bytes = private_bytes}, heap_bytes, sample_bytes, 0)
        .gap;
}

TEST(a_heap_far_below_private_memory_is_a_gap_unless_size_or_chance_explains_it)
{
    assert_int_equal(gap_of(1000 * MIB, 10 * MIB, MIB), LH__GAP__OTHER_ALLOCATOR);
    assert_int_equal(gap_of(1000 * MIB, 300 * MIB, MIB), LH__GAP__NO_GAP);
    assert_int_equal(gap_of(20 * MIB, 0, 2), LH__GAP__NO_GAP);
    assert_int_equal(gap_of(1000 * MIB, 0, 500 * MIB), LH__GAP__NO_GAP);
}

TEST(memory_that_the_heap_once_held_is_no_gap)
{
    struct coverage coverage = {.private_bytes = 1000 * MIB};
    judge(&coverage, 900 * MIB, MIB, 0);
    assert_int_equal(judge(&coverage, MIB, MIB, 0).coverage, LH__COVERAGE__FULL);
}

TEST(a_managed_heap_is_a_gap_only_without_its_counters)
{
    struct coverage coverage = {.private_bytes = 1000 * MIB, .is_dotnet = true};
    assert_contains(judge(&coverage, MIB, MIB, 0).reason, "--kind managed");
    coverage.has_managed_counters = true;
    assert_int_equal(judge(&coverage, MIB, MIB, 0).coverage, LH__COVERAGE__FULL);
}

TEST(a_late_start_is_not_blamed_on_an_allocator)
{
    struct coverage attached = {.private_bytes = 1000 * MIB, .was_attached = true};
    Lh__ProcessReport report = judge(&attached, 0, MIB, 0);
    assert_int_equal(report.coverage, LH__COVERAGE__PARTIAL);
    assert_contains(report.reason, "before the attach");

    struct coverage resumed = {.private_bytes = 1000 * MIB};
    assert_int_equal(judge(&resumed, 0, 0, 0).gap, LH__GAP__SAMPLING_OFF);
    assert_int_equal(judge(&resumed, 0, MIB, 0).gap, LH__GAP__LATE_START);
}

TEST(lost_samples_are_told_beside_any_other_reason)
{
    assert_string_equal(judge(&(struct coverage){0}, MIB, MIB, 1).reason,
                        "the probe lost 1 sample");
    assert_contains(judge(&(struct coverage){.was_attached = true}, MIB, MIB, 2).reason,
                    "lost 2 samples, and blocks from before");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_heap_far_below_private_memory_is_a_gap_unless_size_or_chance_explains_it),
        cmocka_unit_test(memory_that_the_heap_once_held_is_no_gap),
        cmocka_unit_test(a_managed_heap_is_a_gap_only_without_its_counters),
        cmocka_unit_test(a_late_start_is_not_blamed_on_an_allocator),
        cmocka_unit_test(lost_samples_are_told_beside_any_other_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
