#include "agent/spool/outbox.h"
#include "tests/support/check.h"

static void append(struct outbox *outbox, uint64_t sequence, size_t len)
{
    uint8_t *bytes = LH_NEW(test_arena(), uint8_t, len);
    bytes[0] = (uint8_t)sequence;
    outbox_append(outbox, &(struct outbox_entry){sequence, 2, {bytes, len}});
    bytes[0] = 0;
}

static uint64_t next_after(struct outbox *outbox, uint64_t sequence)
{
    struct outbox_entry entry;
    if (!outbox_next(outbox, sequence, &entry))
        return 0;
    assert_int_equal(entry.envelope.data[0], entry.sequence);
    return entry.sequence;
}

TEST(reports_stay_in_order_until_released)
{
    struct outbox *outbox = outbox_create(LH_MIB);
    for (uint64_t i = 1; i <= 3; i++)
        append(outbox, i, 10);
    assert_int_equal(next_after(outbox, 2), 3);
    assert_int_equal(next_after(outbox, 0), 1);
    outbox_release(outbox, 2, false);
    assert_int_equal(next_after(outbox, 0), 3);
    outbox_release(outbox, 3, false);
    assert_true(outbox_is_empty(outbox));
    append(outbox, 4, 10);
    assert_int_equal(next_after(outbox, 0), 4);
    assert_int_equal(outbox_losses(outbox).reports, 0);
    outbox_destroy(outbox);
}

TEST(at_the_limit_the_oldest_go_and_are_counted)
{
    struct outbox *outbox = outbox_create(3500);
    for (uint64_t i = 1; i <= 5; i++)
        append(outbox, i, 1000);
    assert_int_equal(next_after(outbox, 0), 3);
    assert_int_equal(outbox_losses(outbox).snapshots, 4);
    append(outbox, 6, 4000);
    assert_int_equal(next_after(outbox, 0), 3);
    assert_int_equal(next_after(outbox, 5), 0);
    outbox_release(outbox, 3, true);
    assert_int_equal(outbox_losses(outbox).reports, 4);
    outbox_destroy(outbox);
}

TEST(a_report_that_was_sent_is_never_dropped)
{
    struct outbox *outbox = outbox_create(2500);
    append(outbox, 1, 1000);
    assert_int_equal(next_after(outbox, 0), 1);
    for (uint64_t i = 2; i <= 5; i++)
        append(outbox, i, 1000);
    assert_int_equal(next_after(outbox, 0), 1);
    assert_int_equal(next_after(outbox, 1), 5);
    outbox_destroy(outbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_that_was_sent_is_never_dropped),
        cmocka_unit_test(reports_stay_in_order_until_released),
        cmocka_unit_test(at_the_limit_the_oldest_go_and_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
