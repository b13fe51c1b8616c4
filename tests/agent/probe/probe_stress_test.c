#include <unistd.h>

#include "tests/agent/probe/stress.h"
#include "tests/agent/probe/watched.h"

enum { ROUNDS_A_STEP = 200, STEPS_A_PROCESS = 2 };

/// Whatever these allocate, map or start is gone again by the end of a step.
static const char *const transient_sites[] = {
    "pass_around", "throw_from_depth", "plugin_throw", "map_and_unmap", "allocate_in_handler",
};

struct allocator {
    const char *preload, *own_call;
};

static const struct allocator glibc = {"LD_PRELOAD=", NULL};

static struct totals totals_of_kind(struct ledger_reader *ledger, Lh__Kind kind)
{
    struct lh_snapshot snapshot = snapshot_of(ledger);
    struct totals totals = {0};
    for (size_t i = 0; i < snapshot.row_count; i++) {
        if (snapshot.rows[i].kind == kind) {
            totals.bytes += snapshot.rows[i].live_bytes;
            totals.count += snapshot.rows[i].live_count;
        }
    }
    return totals;
}

static void check_totals(struct ledger_reader *ledger, int64_t sample_bytes, int64_t steps)
{
    int64_t abandoned_count = steps * STRESS_THREADS, kept_count = abandoned_count * ROUNDS_A_STEP;
    if (sample_bytes == 1)
        assert_holds(ledger, "keep", kept_count, STRESS_KEPT_BYTES);
    else
        assert_estimates(allocated_in(ledger, "keep").bytes, kept_count * STRESS_KEPT_BYTES,
                         sample_bytes);
    assert_int_equal(totals_of_kind(ledger, LH__KIND__THREAD).count, abandoned_count);
    assert_int_equal(totals_of_kind(ledger, LH__KIND__MMAP).bytes, abandoned_count * getpagesize());
    for (size_t i = 0; i < LH_COUNT(transient_sites); i++)
        if (allocated_under(ledger, transient_sites[i]).row_count)
            fail_msg("the ledger still has blocks of %s", transient_sites[i]);
}

static void stress_one_process(int64_t sample_bytes, struct allocator allocator)
{
    struct child_options options = {
        .environment =
            WORDS(test_text("LEAKHOUND_SAMPLE_BYTES=%d", (int)sample_bytes), allocator.preload)};
    struct watched subject =
        watch_command(WORDS(test_built("tests/stress_subject"),
                            test_built("tests/libstress_plugin.so"), allocator.own_call),
                      options);
    for (int steps = 1; steps <= STEPS_A_PROCESS; steps++) {
        step(&subject, test_text("stress %d", ROUNDS_A_STEP));
        check_totals(subject.ledger, sample_bytes, steps);
    }
    finish(&subject);
    ledger_reader_destroy(subject.ledger);
}

/// Many short lives, because each fork costs more as the kept blocks pile up.
static void stress(int64_t sample_bytes, struct allocator allocator)
{
    for (int left = test_rounds(1, 50); left; left--)
        stress_one_process(sample_bytes, allocator);
}

TEST(exact_totals_survive_threads_with_fork_dlopen_signals_and_exceptions)
{
    stress(1, glibc);
}

TEST(so_do_sampled_totals)
{
    stress(32 << 10, glibc);
}

TEST(so_do_those_of_jemallocs_own_calls)
{
    stress(1, (struct allocator){"LD_PRELOAD=libjemalloc.so.2", "mallocx"});
}

TEST(so_do_those_of_tcmallocs_own_calls)
{
    stress(1, (struct allocator){"LD_PRELOAD=libtcmalloc_minimal.so.4", "tc_malloc"});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_totals_survive_threads_with_fork_dlopen_signals_and_exceptions),
        cmocka_unit_test(so_do_sampled_totals),
        cmocka_unit_test(so_do_those_of_jemallocs_own_calls),
        cmocka_unit_test(so_do_those_of_tcmallocs_own_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
