#include "server/hub/setback.h"
#include "tests/support/check.h"

TEST(setback_lasts_while_agents_are_turned_away)
{
    struct setback setback = {0};
    setback_note(&setback, "no room", 0);
    setback_note(&setback, "still no room", SETBACK_KEPT_MS);
    struct setback_cause cause = setback_read(&setback, INT64_C(2) * SETBACK_KEPT_MS);
    assert_string_equal(cause.text, "still no room");
    cause = setback_read(&setback, INT64_C(2) * SETBACK_KEPT_MS + 1);
    assert_string_equal(cause.text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(setback_lasts_while_agents_are_turned_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
