#include "tests/agent/control/inject/attaching.h"

enum { STACK_BYTES = 256 << 10 };

static struct totals threads_of(struct watched *subject)
{
    struct lh_snapshot snapshot = snapshot_of(subject->ledger);
    assert_int_equal(snapshot.lost_samples, 0);
    struct totals totals = {0};
    for (size_t i = 0; i < snapshot.row_count; i++)
        if (snapshot.rows[i].kind == LH__KIND__THREAD) {
            totals.count += snapshot.rows[i].live_count;
            totals.bytes += snapshot.rows[i].live_bytes;
        }
    return totals;
}

static struct watched watch_threads(void)
{
    struct watched subject = watch("thread_subject", NULL);
    step(&subject, test_text("set_default 0 %d", STACK_BYTES));
    return subject;
}

TEST(a_thread_holds_its_stack_until_it_is_joined_or_detached)
{
    static const char *const releases[] = {"join", "tryjoin", "timedjoin", "clockjoin", "detach"};
    struct watched subject = watch_threads();
    step(&subject, "start 60 131072");
    assert_holds(subject.ledger, "start", 60, 131072);
    for (size_t i = 0; i < LH_COUNT(releases); i++) {
        step(&subject, test_text("%s 10", releases[i]));
        assert_int_equal(threads_of(&subject).count, 50 - 10 * i);
    }
    assert_int_equal(allocated_in(subject.ledger, "start").freed_samples, 50);
    finish(&subject);
}

TEST(c11_threads_count_once)
{
    struct watched subject = watch_threads();
    step(&subject, "start_c11 10");
    step(&subject, "join_c11 3");
    step(&subject, "detach_c11 3");
    assert_holds(subject.ledger, "start_c11", 4, STACK_BYTES);
    assert_int_equal(threads_of(&subject).count, 4);
    finish(&subject);
}

TEST(a_thread_that_starts_detached_or_not_at_all_is_not_counted)
{
    struct watched subject = watch_threads();
    step(&subject, "start_detached 10");
    step(&subject, "start_impossible 10");
    step(&subject, "set_default 0 0");
    step(&subject, "start_waiting 10");
    assert_int_equal(threads_of(&subject).count, 0);
    finish(&subject);
}

TEST(a_join_that_fails_leaves_the_thread_counted)
{
    struct watched subject = watch_threads();
    step(&subject, "start_waiting 5");
    step(&subject, "fail_to_join 5");
    assert_holds(subject.ledger, "start_waiting", 5, STACK_BYTES);
    assert_int_equal(allocated_in(subject.ledger, "start_waiting").freed_samples, 0);
    step(&subject, "open_gate 5");
    step(&subject, "join 5");
    assert_int_equal(threads_of(&subject).count, 0);
    finish(&subject);
}

TEST(a_thread_may_be_detached_or_joined_before_either_side_has_gone_on)
{
    emulator_cannot("start so many threads in time");
    struct watched subject = watch_threads();
    step(&subject, "race 500");
    assert_int_equal(threads_of(&subject).count, 0);
    finish(&subject);
}

TEST(after_an_attach_only_new_threads_count)
{
    struct watched subject = start_unprobed("thread_subject", NULL, "start 5 131072");
    attach_to(&subject, NULL);
    step(&subject, "join 2");
    step(&subject, "start 4 131072");
    step(&subject, "join 1");
    assert_int_equal(threads_of(&subject).count, 3);
    finish(&subject);
}

TEST(a_child_has_none_of_its_parents_threads)
{
    emulator_cannot("start a thread in the child of a process that had several");
    struct watched subject = watch_threads();
    step(&subject, "start_waiting 5");
    struct watched parent = subject;
    step(&subject, "become_child");
    step(&subject, test_text("start 2 %d", STACK_BYTES));
    take_ledger(&subject);
    assert_int_equal(threads_of(&subject).bytes, 2 * STACK_BYTES);
    step(&subject, "start_waiting 1");
    assert_int_equal(threads_of(&subject).count, 3);
    assert_int_equal(threads_of(&parent).count, 5);
    finish(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_holds_its_stack_until_it_is_joined_or_detached),
        cmocka_unit_test(c11_threads_count_once),
        cmocka_unit_test(a_thread_that_starts_detached_or_not_at_all_is_not_counted),
        cmocka_unit_test(a_join_that_fails_leaves_the_thread_counted),
        cmocka_unit_test(a_thread_may_be_detached_or_joined_before_either_side_has_gone_on),
        cmocka_unit_test(after_an_attach_only_new_threads_count),
        cmocka_unit_test(a_child_has_none_of_its_parents_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
