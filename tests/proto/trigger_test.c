#include <math.h>

#include "proto/trigger.h"
#include "tests/support/check.h"

static Lh__Selection select_all;

static Lh__Trigger above(const char *threshold)
{
    lh__selection__init(&select_all);
    Lh__Trigger trigger = LH__TRIGGER__INIT;
    trigger.name = "big";
    trigger.select = &select_all;
    trigger.cooldown_ms = LH_HOUR_MS;
    assert_ok(lh_trigger_parse_threshold(threshold, &trigger));
    return trigger;
}

TEST(a_threshold_is_a_size_or_a_share)
{
    Lh__Trigger size = above("1.5G"), share = above("62.5%");
    assert_ok(lh_trigger_check(&size));
    assert_ok(lh_trigger_check(&share));
    assert_int_equal(lh_trigger_threshold_bytes(&size, 0), 1536 * LH_MIB);
    assert_int_equal(lh_trigger_threshold_bytes(&share, 8 * LH_GIB), 5 * LH_GIB);
    assert_int_equal(lh_trigger_threshold_bytes(&share, -1), 0);
    assert_string_equal(lh_trigger_describe_condition(test_arena(), &share),
                        "private bytes pass 62.5% of the limit");
    const char *const bad[] = {"%", "-5%", "nan%", "1e1%", "60 %", "6.0.0%", "60%%", "0x10%"};
    for (size_t i = 0; i < LH_COUNT(bad); i++)
        assert_fails(lh_trigger_parse_threshold(bad[i], &share), LH_USAGE, "is not a share");
}

TEST(a_refusal_names_the_part_at_fault)
{
    Lh__Trigger trigger = above("60"); // the sign was forgotten
    assert_fails(lh_trigger_check(&trigger), LH_USAGE, "a share is 60%");
    trigger = above("101%");
    assert_fails(lh_trigger_check(&trigger), LH_USAGE, "--above: a share");
    trigger.percent_of_limit = NAN;
    assert_fails(lh_trigger_check(&trigger), LH_USAGE, "--above: a share");
    trigger = above("1G");
    trigger.condition = LH__TRIGGER__CONDITION__JUMP;
    assert_fails(lh_trigger_check(&trigger), LH_USAGE, "go together");
    LH_PB_SET(&trigger, within_ms, 0);
    assert_fails(lh_trigger_check(&trigger), LH_USAGE, "--within must be");
    trigger = above("1G");
    trigger.cooldown_ms = INT64_MAX;
    assert_fails(lh_trigger_check(&trigger), LH_USAGE, "--cooldown must be");
    trigger = above("1G");
    select_all.service = "";
    assert_fails(lh_trigger_check(&trigger), LH_USAGE, "--service");
    trigger.name = "two words";
    assert_fails(lh_trigger_check(&trigger), LH_USAGE, "the trigger's name");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_threshold_is_a_size_or_a_share),
        cmocka_unit_test(a_refusal_names_the_part_at_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
