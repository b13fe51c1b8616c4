#include "server/hub/work_queue.h"
#include "tests/support/check.h"

enum { BATCH = 4 };

struct tally {
    atomic_int batches, pieces;
    struct work_queue *queue;
};

static void count(void *context, struct work *list)
{
    struct tally *tally = context;
    tally->batches++;
    for (; list; list = list->next)
        tally->pieces++;
}

static void add(struct tally *tally, int64_t patience_ms)
{
    if (!tally->queue)
        assert_ok(work_queue_create(1, BATCH, count, tally, &tally->queue));
    struct lh_message *message = calloc(1, sizeof *message);
    assert_non_null(message);
    message->envelope = lh_pb_new(&message->arena, &lh__envelope__descriptor);
    assert_ok(work_queue_add(tally->queue, 1, &(struct caller){0}, message, patience_ms));
}

static void expect_one_batch(struct tally *tally, int pieces)
{
    wait_until(tally->pieces == pieces);
    assert_int_equal(tally->batches, 1);
    assert_int_equal(work_queue_bytes(tally->queue), 0);
    work_queue_destroy(tally->queue);
}

TEST(patient_work_waits_for_a_full_batch)
{
    struct tally tally = {0};
    for (int i = 1; i < BATCH; i++)
        add(&tally, LH_DAY_MS);
    assert_true(work_queue_bytes(tally.queue) > 0);
    add(&tally, LH_DAY_MS);
    expect_one_batch(&tally, BATCH);
}

TEST(the_least_patient_work_takes_the_rest_along)
{
    struct tally tally = {0};
    add(&tally, LH_DAY_MS);
    add(&tally, 5);
    expect_one_batch(&tally, 2);
}

TEST(a_hurry_ends_the_wait)
{
    struct tally tally = {0};
    add(&tally, LH_DAY_MS);
    work_queue_hurry(tally.queue);
    expect_one_batch(&tally, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patient_work_waits_for_a_full_batch),
        cmocka_unit_test(the_least_patient_work_takes_the_rest_along),
        cmocka_unit_test(a_hurry_ends_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
