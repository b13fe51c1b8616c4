#include "agent/collect/quota.h"
#include "tests/support/check.h"

enum { OWN = 100, ALICE, BOB };

TEST(one_user_cannot_take_every_place)
{
    LH_AUTO(quota_deinit) struct quota quota = {.own_uid = OWN, .most_processes = 4};
    assert_ok(quota_admit(&quota, ALICE, 0));
    assert_ok(quota_admit(&quota, ALICE, 0));
    assert_fails(quota_admit(&quota, ALICE, 0), LH_LIMIT, "user 101 has 2");
    assert_ok(quota_admit(&quota, BOB, 0));
    quota_release(&quota, ALICE);
    assert_ok(quota_admit(&quota, ALICE, 0));
}

TEST(root_and_the_own_user_meet_only_the_overall_limit)
{
    LH_AUTO(quota_deinit) struct quota quota = {.own_uid = OWN, .most_processes = 4};
    for (int i = 0; i < 4; i++)
        assert_ok(quota_admit(&quota, OWN, 0));
    assert_fails(quota_admit(&quota, 0, 0), LH_LIMIT, "4 processes are watched");
    size_t charged = 0;
    assert_ok(quota_charge(&quota, OWN, 2 * (size_t)QUOTA_BYTES, &charged));
}

TEST(a_flood_of_short_processes_is_slowed)
{
    LH_AUTO(quota_deinit) struct quota quota = {.own_uid = OWN, .most_processes = 4};
    for (int i = 0; i < QUOTA_BURST; i++) {
        assert_ok(quota_admit(&quota, ALICE, 5000));
        quota_release(&quota, ALICE);
    }
    quota_tidy(&quota, 5000);
    assert_fails(quota_admit(&quota, ALICE, 5000), LH_LIMIT, "too quickly");
    assert_ok(quota_admit(&quota, ALICE, 5000 + QUOTA_MS_A_PROCESS));
    quota_release(&quota, ALICE);
    quota_tidy(&quota, LH_HOUR_MS);
    assert_int_equal(quota.accounts.count, 0);
}

TEST(a_users_processes_share_one_budget_of_memory)
{
    LH_AUTO(quota_deinit) struct quota quota = {.own_uid = OWN, .most_processes = 4};
    size_t first = 0, second = 0;
    assert_ok(quota_admit(&quota, ALICE, 0));
    assert_ok(quota_admit(&quota, ALICE, 0));
    assert_ok(quota_charge(&quota, ALICE, QUOTA_BYTES - 10, &first));
    assert_fails(quota_charge(&quota, ALICE, 11, &second), LH_LIMIT, "allowed");
    assert_ok(quota_charge(&quota, ALICE, 0, &first));
    assert_ok(quota_charge(&quota, ALICE, 11, &second));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_user_cannot_take_every_place),
        cmocka_unit_test(root_and_the_own_user_meet_only_the_overall_limit),
        cmocka_unit_test(a_flood_of_short_processes_is_slowed),
        cmocka_unit_test(a_users_processes_share_one_budget_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
