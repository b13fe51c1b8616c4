#include <pthread.h>

#include "base/pair.h"
#include "tests/support/check.h"

struct task {
    const char *fault;
    int runs;
    pthread_t thread;
};

static struct lh_error *run_task(void *argument)
{
    struct task *task = argument;
    task->runs++;
    task->thread = pthread_self();
    return task->fault ? lh_error_new(LH_FAILED, "%s", task->fault) : NULL;
}

TEST(a_second_thread_is_used_only_if_allowed)
{
    for (int may_overlap = 0; may_overlap < 2; may_overlap++) {
        struct task first = {0}, second = {0};
        assert_ok(lh_run_pair(run_task, &first, &second, may_overlap));
        assert_true(first.runs == 1 && second.runs == 1);
        assert_true(pthread_equal(first.thread, pthread_self()));
        assert_int_equal(!pthread_equal(second.thread, pthread_self()), may_overlap);
    }
}

TEST(either_failure_is_reported_and_the_first_wins)
{
    struct task good = {0}, one = {.fault = "one"}, other = {.fault = "other"};
    assert_fails(lh_run_pair(run_task, &good, &other, true), LH_FAILED, "other");
    assert_fails(lh_run_pair(run_task, &one, &other, false), LH_FAILED, "one");
    assert_int_equal(other.runs, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_thread_is_used_only_if_allowed),
        cmocka_unit_test(either_failure_is_reported_and_the_first_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
