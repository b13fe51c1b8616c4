#include "server/hub/intake.h"
#include "tests/support/check.h"

enum { FRAME_BYTES = 256 * LH_KIB, FITTING = 32, CLAIMS = 40 };

static size_t grant_all(struct intake *intake, size_t queued_bytes, uint64_t now_ms)
{
    size_t count = 0;
    while (intake_grant(intake, queued_bytes, now_ms))
        count++;
    return count;
}

static void line_up(struct intake *intake, struct claim claims[CLAIMS], size_t frame_bytes)
{
    intake_init(intake);
    for (size_t i = 0; i < CLAIMS; i++)
        intake_claim(intake, &claims[i], frame_bytes);
}

TEST(frames_beyond_the_allowance_are_read_in_the_order_in_which_they_came)
{
    struct intake intake;
    struct claim claims[CLAIMS];
    line_up(&intake, claims, FRAME_BYTES);
    assert_int_equal(grant_all(&intake, 0, 0), FITTING);
    intake_release(&intake, &claims[FITTING]); // it hung up while it waited
    assert_null(intake_grant(&intake, 0, 0));
    intake_release(&intake, &claims[3]);
    assert_ptr_equal(intake_grant(&intake, 0, 0), &claims[FITTING + 1]);
}

TEST(what_is_queued_counts_against_the_allowance)
{
    struct intake intake;
    struct claim claims[CLAIMS];
    line_up(&intake, claims, FRAME_BYTES);
    assert_int_equal(grant_all(&intake, INTAKE_BYTES, 0), 0);
    assert_int_equal(grant_all(&intake, INTAKE_BYTES / 2, 0), FITTING / 2);
}

TEST(the_largest_frames_fit_several_at_a_time)
{
    struct intake intake;
    struct claim claims[CLAIMS];
    line_up(&intake, claims, 16 * LH_MIB);
    assert_int_equal(grant_all(&intake, 0, 0), 4);
}

TEST(a_slow_frame_is_overdue_only_while_others_wait)
{
    struct intake intake;
    struct claim claims[CLAIMS];
    line_up(&intake, claims, FRAME_BYTES);
    grant_all(&intake, 0, 1000);
    assert_null(intake_find_overdue(&intake, 999 + INTAKE_TURN_MS));
    assert_ptr_equal(intake_find_overdue(&intake, 1000 + INTAKE_TURN_MS), &claims[0]);
    for (size_t i = FITTING; i < CLAIMS; i++)
        intake_release(&intake, &claims[i]);
    assert_null(intake_find_overdue(&intake, LH_DAY_MS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_beyond_the_allowance_are_read_in_the_order_in_which_they_came),
        cmocka_unit_test(what_is_queued_counts_against_the_allowance),
        cmocka_unit_test(the_largest_frames_fit_several_at_a_time),
        cmocka_unit_test(a_slow_frame_is_overdue_only_while_others_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
