// Attaching and detaching again and again, on a process whose threads all allocate.
#include <signal.h>

#include "tests/agent/control/inject/attaching.h"

static void order(struct watched *subject, int64_t sample_bytes)
{
    assert_ok(ledger_write_order(subject->ledger, &(struct ledger_order){sample_bytes, 0, 0}));
    wait_until(status_of(subject->ledger).sample_bytes == sample_bytes);
}

static int64_t freed_samples(struct watched *subject)
{
    return allocated_in(subject->ledger, "churn").freed_samples;
}

static void assert_ends_with_nothing_held(struct watched *subject)
{
    assert_int_equal(kill(subject->child.pid, SIGUSR1), 0);
    subject->step_count++;
    wait_until(strlen(child_output(&subject->child)) == subject->step_count);
    assert_holds(subject->ledger, "churn", 0, 0);
    finish_attached(subject);
}

TEST(injections_into_processes_that_never_sleep_neither_hang_nor_crash)
{
    const char *const allocators[] = {"LD_PRELOAD", "LD_PRELOAD=libjemalloc.so.2", "LD_PRELOAD",
                                      preload_test_allocator()};
    for (int round = 0; round < test_rounds(16, 1000); round++) {
        struct watched subject =
            start_unprobed("calls_relro_subject", WORDS(allocators[round % LH_COUNT(allocators)]),
                           test_text("join_churn 2 %d", round % 3 == 0));
        attach_to(&subject, WORDS("--sample-bytes", round % 5 ? "4096" : "1"));
        wait_until(freed_samples(&subject) > 0);
        order(&subject, 0);
        assert_ends_with_nothing_held(&subject);
    }
}

TEST(turning_one_probe_off_and_on_loses_no_free)
{
    struct watched subject = start_unprobed("calls_relro_subject", NULL, "join_churn 3 1");
    attach_to(&subject, NULL);
    for (int round = 0; round < test_rounds(16, 1000); round++) {
        order(&subject, 0);
        int64_t before = freed_samples(&subject);
        order(&subject, round % 2 ? 1 : 4096);
        wait_until(freed_samples(&subject) > before);
    }
    assert_ends_with_nothing_held(&subject);
}

TEST(a_process_may_exit_while_its_threads_are_in_the_hooks)
{
    for (int round = 0; round < test_rounds(4, 100); round++) {
        struct watched subject = start_unprobed("calls_relro_subject", NULL, "start_churn 3");
        attach_to(&subject, NULL);
        wait_until(freed_samples(&subject) > 0);
        finish_attached(&subject);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(injections_into_processes_that_never_sleep_neither_hang_nor_crash),
        cmocka_unit_test(turning_one_probe_off_and_on_loses_no_free),
        cmocka_unit_test(a_process_may_exit_while_its_threads_are_in_the_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
