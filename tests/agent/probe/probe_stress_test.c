#include "tests/agent/probe/stress.h"
#include "tests/agent/probe/watched.h"

enum { ROUNDS_A_STEP = 300 };

/// Whatever these allocate, map or start is gone again by the end of a step.
static const char *const transient_sites[] = {
    "pass_around", "throw_from_depth", "plugin_throw", "map_and_unmap", "allocate_in_handler",
};

static void stress(int64_t sample_bytes)
{
    struct child_options options = {
        .environment = WORDS(test_text("LEAKHOUND_SAMPLE_BYTES=%d", (int)sample_bytes))};
    struct watched subject = watch_command(
        WORDS(test_built("tests/stress_subject"), test_built("tests/libstress_plugin.so")),
        options);
    int64_t kept_count = 0;
    for (int steps = test_rounds(2, 200); steps; steps--) {
        step(&subject, test_text("stress %d", ROUNDS_A_STEP));
        kept_count += ROUNDS_A_STEP * STRESS_THREADS;
        if (sample_bytes == 1)
            assert_holds(subject.ledger, "keep", kept_count, STRESS_KEPT_BYTES);
        else
            assert_estimates(allocated_in(subject.ledger, "keep").bytes,
                             kept_count * STRESS_KEPT_BYTES, sample_bytes);
        for (size_t i = 0; i < LH_COUNT(transient_sites); i++)
            if (allocated_under(subject.ledger, transient_sites[i]).row_count)
                fail_msg("the ledger still has blocks of %s", transient_sites[i]);
    }
    finish(&subject);
}

TEST(exact_totals_survive_threads_with_fork_dlopen_signals_and_exceptions)
{
    stress(1);
}

TEST(so_do_sampled_totals)
{
    stress(32 << 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_totals_survive_threads_with_fork_dlopen_signals_and_exceptions),
        cmocka_unit_test(so_do_sampled_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
