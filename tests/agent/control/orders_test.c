#include "agent/control/attach.h"
#include "agent/control/subprocess.h"
#include "tests/support/child.h"

static void assert_order(struct ledger_order order, struct ledger_order expected)
{
    assert_memory_equal(&order, &expected, sizeof order);
}

TEST(a_deadline_leads_back_to_what_would_have_lasted)
{
    struct ledger_order off = {0}, lasting = {.sample_bytes = 4096}, brief = {4096, 100, 0};
    assert_order(attach_next_order(off, 4096, 100), brief);
    assert_order(attach_next_order(lasting, 1, 50), (struct ledger_order){1, 50, 4096});
    assert_order(attach_next_order(brief, 1, 50), (struct ledger_order){1, 50, 0});
    assert_order(attach_next_order(brief, 4096, 0), lasting);
    assert_order(attach_next_order(lasting, 4096, 50), lasting);
}

TEST(the_node_refuses_a_dense_order_and_thins_a_default)
{
    struct policy policy = {.min_sample_bytes = LH_MIB, .config_path = "/etc/a.conf"};
    assert_fails(policy_permit(&policy, POLICY_ENABLE), LH_DENIED,
                 "set 'allow-enable = yes' in /etc/a.conf");
    Lh__Sampling sampling = LH__SAMPLING__INIT;
    assert_int_equal(policy_sample_bytes(&policy, &sampling, 4096), LH_MIB);
    LH_PB_SET(&sampling, sample_bytes, LH_MIB);
    assert_ok(policy_permit_sampling(&policy, &sampling));
    sampling.sample_bytes--;
    assert_fails(policy_permit_sampling(&policy, &sampling), LH_DENIED, "'min-sample-bytes'");
}

static struct lh_error *run(const char *const *argv, int64_t timeout_ms)
{
    return subprocess_run(test_arena(), argv, timeout_ms, &(char *){NULL});
}

TEST(a_program_that_fails_or_hangs_says_so)
{
    assert_fails(run(WORDS("sh", "-c", "echo 'sh: no luck.' >&2; exit 1"), LH_MINUTE_MS), LH_FAILED,
                 "no luck");
    assert_fails(run(WORDS("false"), LH_MINUTE_MS), LH_FAILED, "false ended with status 1");
    assert_fails(run(WORDS("sleep", "600"), 50), LH_UNAVAILABLE, "sleep did not finish");
    assert_fails(run(WORDS("/no/such"), LH_MINUTE_MS), LH_NOT_FOUND, "cannot run /no/such");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deadline_leads_back_to_what_would_have_lasted),
        cmocka_unit_test(the_node_refuses_a_dense_order_and_thins_a_default),
        cmocka_unit_test(a_program_that_fails_or_hangs_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
