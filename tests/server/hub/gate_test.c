// The gate's limits on one name, with no connections behind the visits.
#include <stdlib.h>

#include "server/hub/gate.h"
#include "tests/support/check.h"

// An allowance grows back while a test runs, so a slow machine may take more to use it up.
enum { MOST_TRIES = 100000 };

static struct revocations *revocations;
static struct gate *gate;
static struct visit *resumed;

static void on_resume(struct visit *visit)
{
    resumed = visit;
}

static int set_up(LH_UNUSED void **state)
{
    struct gate_limits limits = GATE_USUAL_LIMITS;
    limits.report_rate = limits.stack_rate = 10;
    assert_ok(revocations_create(&revocations));
    assert_ok(gate_create(limits, revocations, on_resume, &gate));
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    gate_destroy(gate);
    revocations_destroy(revocations);
    return 0;
}

static struct lh_error *try_to_come(const char *name, struct visit **visit)
{
    struct lh_identity who = {.role = LH_ROLE_AGENT};
    snprintf(who.name, sizeof who.name, "%s", name);
    *visit = LH_NEW(test_arena(), struct visit, 1);
    assert_true(gate_admit(gate, *visit, -1));
    struct lh_term term = {.joined_unix_ms = 1, .expires_unix_ms = lh_now_unix_ms() + LH_DAY_MS};
    return gate_identify(gate, *visit, &who, term);
}

static struct visit *come(const char *name)
{
    struct visit *visit;
    assert_ok(try_to_come(name, &visit));
    return visit;
}

static struct lh_error *say(struct visit *visit, Lh__Envelope__BodyCase body, size_t bytes,
                            size_t stacks)
{
    Lh__StackTable table = LH__STACK_TABLE__INIT;
    table.n_stacks = stacks;
    Lh__Report report = LH__REPORT__INIT;
    report.stacks = &table;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = body;
    envelope.report = &report;
    return gate_hear(gate, visit,
                     &(struct lh_message){.envelope = &envelope, .frame_bytes = bytes});
}

/// Reports until the node is held, and returns how many that took.
static int reports_until_held(struct visit *visit, size_t bytes, size_t stacks, const char *words)
{
    int count = 0;
    for (; !visit->is_held && count < MOST_TRIES; count++)
        assert_ok(say(visit, LH__ENVELOPE__BODY_REPORT, bytes, stacks));
    assert_true(visit->is_held);
    refusal_list noted = gate_take_refusals(gate);
    assert_int_equal(noted.count, 1);
    assert_contains(noted.items[0].why, words);
    free(noted.items);
    return count;
}

TEST(each_rate_holds_a_node_once_a_minutes_worth_is_spent)
{
    assert_true(reports_until_held(come("chatty"), 1, 0, "max-report-rate") > 10 * 60);
    assert_true(reports_until_held(come("bulky"), 16 * LH_MIB, 0, "bytes a second") > 2 * 60);
    assert_true(reports_until_held(come("varied"), 1, 100, "max-stack-rate") > 10 * 60 / 100);
}

TEST(results_of_commands_count_against_the_same_bytes_as_reports)
{
    struct visit *visit = come("uploading");
    int count = 0;
    for (; !visit->is_held && count < MOST_TRIES; count++)
        gate_count_result(gate, visit, 16 * LH_MIB);
    assert_in_range(count, 2 * 60, MOST_TRIES - 1);
}

static bool is_resumed_by_a_tick(const struct visit *visit)
{
    gate_tick(gate);
    return resumed == visit;
}

TEST(held_node_is_resumed_once_its_debt_is_paid_and_not_by_connecting_anew)
{
    struct visit *deep = come("deep"), *slight = come("slight");
    reports_until_held(deep, 1, LH_MIB, "max-stack-rate");
    gate_leave(gate, deep, NULL);
    deep = come("deep");
    assert_ok(say(deep, LH__ENVELOPE__BODY_HELLO, 1, 0));
    assert_true(deep->is_held);
    reports_until_held(slight, 1, 0, "max-report-rate");
    wait_until(is_resumed_by_a_tick(slight));
    assert_false(slight->is_held);
    assert_true(deep->is_held);
}

TEST(name_has_128_connections_at_once)
{
    struct visit *last = NULL, *refused;
    for (int i = 0; i < 128; i++)
        last = come("popular");
    assert_fails(try_to_come("popular", &refused), LH_LIMIT, "128 connections");
    gate_leave(gate, refused, NULL);
    assert_fails(try_to_come("popular", &refused), LH_LIMIT, "128 connections");
    come("other");
    gate_leave(gate, last, NULL);
    come("popular");
}

TEST(name_renews_sixty_times_a_minute_over_all_its_connections)
{
    struct lh_error *err = NULL;
    int tries = 0;
    for (; !err && tries < MOST_TRIES; tries++) {
        struct visit *visit = come("restless");
        err = say(visit, LH__ENVELOPE__BODY_RENEW, 1, 0);
        gate_leave(gate, visit, err);
    }
    assert_fails(err, LH_LIMIT, "60 times a minute");
    assert_true(tries > 60);
    assert_ok(say(come("calm"), LH__ENVELOPE__BODY_RENEW, 1, 0));
}

#define GATE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATE_TEST(each_rate_holds_a_node_once_a_minutes_worth_is_spent),
        GATE_TEST(results_of_commands_count_against_the_same_bytes_as_reports),
        GATE_TEST(held_node_is_resumed_once_its_debt_is_paid_and_not_by_connecting_anew),
        GATE_TEST(name_has_128_connections_at_once),
        GATE_TEST(name_renews_sixty_times_a_minute_over_all_its_connections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
