#include "server/hub/nap.h"
#include "tests/support/check.h"

enum { AGENTS = 1000, NAP_MS = 200 };

static struct nap_facts idle_fleet(size_t agents, struct intake *intake)
{
    intake_init(intake);
    return (struct nap_facts){.sessions = agents, .welcomed_agents = agents, .intake = intake};
}

TEST(nap_begins_at_500_agents_and_grows_to_400_ms)
{
    static const unsigned naps[][2] = {{0, 0},           {499, 0},    {500, 100},
                                       {AGENTS, NAP_MS}, {2000, 400}, {1000000, 400}};
    struct intake intake;
    for (size_t i = 0; i < LH_COUNT(naps); i++)
        assert_int_equal(nap_ms(idle_fleet(naps[i][0], &intake)), naps[i][1]);
}

TEST(hurry_shortens_it)
{
    struct intake intake;
    struct nap_facts facts = idle_fleet(AGENTS, &intake);
    facts.is_hurried = true;
    assert_int_equal(nap_ms(facts), 10);
}

TEST(a_person_a_newcomer_or_work_that_is_due_keeps_the_loop_awake)
{
    struct intake intake;
    struct nap_facts visited = idle_fleet(AGENTS, &intake), busy = visited;
    visited.sessions++;
    busy.has_work_due = true;
    assert_int_equal(nap_ms(visited), 0);
    assert_int_equal(nap_ms(busy), 0);
}

TEST(a_large_frame_keeps_it_awake_while_it_waits_and_while_it_is_read)
{
    struct intake intake;
    struct claim claim = {0};
    struct nap_facts facts = idle_fleet(AGENTS, &intake);
    intake_claim(&intake, &claim, LH_MIB);
    assert_int_equal(nap_ms(facts), 0);
    assert_ptr_equal(intake_grant(&intake, 0, 0), &claim);
    assert_int_equal(nap_ms(facts), 0);
    intake_release(&intake, &claim);
    assert_int_equal(nap_ms(facts), NAP_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nap_begins_at_500_agents_and_grows_to_400_ms),
        cmocka_unit_test(hurry_shortens_it),
        cmocka_unit_test(a_person_a_newcomer_or_work_that_is_due_keeps_the_loop_awake),
        cmocka_unit_test(a_large_frame_keeps_it_awake_while_it_waits_and_while_it_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
