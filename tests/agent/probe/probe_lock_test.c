#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/probe/lock.h"
#include "agent/probe/system.h"
#include "tests/support/check.h"

static sem_t has_taken, may_release;

static void *hold_lock(void *unused)
{
    bool took = lock_take();
    sem_post(&has_taken);
    sem_wait(&may_release);
    if (took)
        lock_release();
    return unused;
}

static pthread_t start_holder(void)
{
    pthread_t holder;
    assert_int_equal(pthread_create(&holder, NULL, hold_lock, NULL), 0);
    sem_wait(&has_taken);
    return holder;
}

static void stop_holder(pthread_t holder)
{
    sem_post(&may_release);
    pthread_join(holder, NULL);
}

TEST(a_thread_that_has_the_lock_is_refused_it)
{
    assert_true(lock_take());
    assert_false(lock_take());
    lock_release();
    assert_true(lock_take());
    lock_release();
}

TEST(a_holder_that_is_stuck_is_given_up_on_once_and_for_all_until_it_lets_go)
{
    pthread_t holder = start_holder();
    // If each of these waited its time, they would take hours.
    for (int i = 0; i < 100000; i++)
        assert_false(lock_take());
    stop_holder(holder);
    assert_true(lock_take());
    lock_release();
}

TEST(a_child_finds_the_lock_free_and_knows_that_it_is_new)
{
    lock_claim_process();
    pthread_t holder = start_holder();
    pid_t child = fork();
    if (!child)
        _exit(lock_is_in_new_process() && lock_take() ? 0 : 1);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_false(lock_is_in_new_process());
    stop_holder(holder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_has_the_lock_is_refused_it),
        cmocka_unit_test(a_holder_that_is_stuck_is_given_up_on_once_and_for_all_until_it_lets_go),
        cmocka_unit_test(a_child_finds_the_lock_free_and_knows_that_it_is_new),
    };
    system_start();
    if (!lock_start() || sem_init(&has_taken, 0, 0) || sem_init(&may_release, 0, 0))
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
