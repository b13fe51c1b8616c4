#include "server/jobs/effort.h"
#include "server/jobs/runner.h"
#include "tests/support/check.h"

/// A job's script, and what it saw.
struct script {
    atomic_int steps;
    int failures, hurried_steps;
    atomic_bool is_held, saw_stop;
};

static struct lh_error *follow_script(const struct job_context *context, int64_t now_unix_ms,
                                      int64_t *next_unix_ms)
{
    struct script *script = context->own;
    int step = ++script->steps;
    while (script->is_held && !*context->is_stopping)
        sched_yield();
    script->saw_stop = *context->is_stopping;
    *next_unix_ms = step <= script->hurried_steps ? now_unix_ms + 1 : INT64_MAX;
    return step <= script->failures ? lh_error_new(LH_FAILED, "as the script says") : NULL;
}

static struct runner *start(struct script *first, struct script *second)
{
    const struct job jobs[] = {{"first", follow_script, .own = first},
                               {"second", follow_script, second, .gives_way = true}};
    struct runner *runner = NULL;
    assert_ok(runner_create((struct job_services){0}, jobs, second ? 2 : 1, &runner));
    return runner;
}

TEST(a_job_steps_at_start_and_when_it_asked_to)
{
    struct script script = {.hurried_steps = 3};
    struct runner *runner = start(&script, NULL);
    wait_until(runner_steps(runner, "first") == 4);
    assert_false(runner_wait(runner, "first", 4, 20, NULL));
    runner_destroy(runner);
}

TEST(a_failed_step_is_tried_again_unasked)
{
    struct script script = {.failures = 2};
    struct runner *runner = start(&script, NULL);
    wait_until(runner_steps(runner, "first") == 3);
    runner_destroy(runner);
}

TEST(wakes_during_a_step_make_one_more_and_other_jobs_go_on)
{
    struct script held = {.is_held = true}, other = {0};
    struct runner *runner = start(&held, &other);
    wait_until(held.steps == 1);
    for (int i = 0; i < 5; i++)
        runner_wake(runner, "first");
    assert_false(runner_settle(runner, "first", 10, NULL));
    wait_until(runner_settle(runner, "second", LH_SECOND_MS, NULL));
    held.is_held = false;
    wait_until(runner_wait(runner, "first", 1, LH_SECOND_MS, NULL));
    assert_false(runner_wait(runner, "first", 2, 20, NULL));
    runner_destroy(runner);
}

static struct lh_error *toil(const struct job_context *context, LH_UNUSED int64_t now_unix_ms,
                             LH_UNUSED int64_t *next_unix_ms)
{
    for (int64_t until_us = effort_us() + 1000L * (EFFORT_FREE_MS + 10); effort_us() < until_us;) {
    }
    ++*(atomic_int *)context->own;
    return NULL;
}

TEST(endless_wakes_do_not_keep_a_costly_job_running)
{
    atomic_int steps = 0;
    struct runner *runner = NULL;
    int64_t began_ms = lh_now_boot_ms();
    assert_ok(runner_create((struct job_services){0}, &(struct job){"toil", toil, .own = &steps}, 1,
                            &runner));
    wait_until((runner_wake(runner, "toil"), steps >= 3));
    assert_true(lh_now_boot_ms() - began_ms >= 2L * 10 * EFFORT_REST_FOR_WORK);
    runner_destroy(runner);
}

TEST(stopping_reaches_a_step_and_no_wait_is_endless)
{
    struct script script = {.is_held = true};
    struct runner *runner = start(&script, NULL);
    wait_until(script.steps == 1);
    atomic_bool is_cancelled = true;
    assert_false(runner_wait(runner, "first", 0, LH_DAY_MS, &is_cancelled));
    assert_false(runner_wait(runner, "first", 0, LH_DAY_MS, NULL));
    assert_false(runner_settle(runner, "unknown", LH_DAY_MS, NULL));
    assert_false(runner_settle(NULL, "first", LH_DAY_MS, NULL));
    runner_destroy(runner);
    assert_true(script.saw_stop);
}

static struct lh_error *refuse(LH_UNUSED const void *answerer, const struct lh_identity *caller,
                               LH_UNUSED struct lh_arena *arena,
                               LH_UNUSED const atomic_bool *is_cancelled,
                               LH_UNUSED const Lh__Query *query, LH_UNUSED Lh__Answer *answer)
{
    return lh_error_new(LH_DENIED, "%s %s", lh_role_name(caller->role), caller->name);
}

TEST(a_job_asks_as_an_operator_of_its_own_name)
{
    struct job_context context = {.name = "hunts", .ask = refuse};
    assert_fails(job_ask(&context, test_arena(), NULL, NULL), LH_DENIED, "operator hunts");
}

TEST(a_job_that_gives_way_waits_for_a_claim_and_then_works_off_its_backlog)
{
    enum { STEPS = 100 }; // too many to wait before each
    struct script urgent = {0}, patient = {0};
    struct runner *runner = start(&urgent, &patient);
    wait_until(runner_steps(runner, "second") == 1);
    patient.hurried_steps = STEPS;
    runner_claim_way(runner);
    int64_t began_ms = lh_now_boot_ms();
    runner_wake(runner, "second");
    wait_until(patient.steps >= 2);
    assert_true(lh_now_boot_ms() - began_ms >= RUNNER_LONGEST_YIELD_MS - 1);
    wait_until(patient.steps > STEPS);
    runner_release_way(runner);
    runner_destroy(runner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_steps_at_start_and_when_it_asked_to),
        cmocka_unit_test(a_failed_step_is_tried_again_unasked),
        cmocka_unit_test(wakes_during_a_step_make_one_more_and_other_jobs_go_on),
        cmocka_unit_test(endless_wakes_do_not_keep_a_costly_job_running),
        cmocka_unit_test(stopping_reaches_a_step_and_no_wait_is_endless),
        cmocka_unit_test(a_job_asks_as_an_operator_of_its_own_name),
        cmocka_unit_test(a_job_that_gives_way_waits_for_a_claim_and_then_works_off_its_backlog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
