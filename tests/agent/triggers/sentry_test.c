// The sentry on a simulated node, with a fake clock.
#include "agent/triggers/sentry.h"
#include "tests/support/check.h"

#define MIB ((int64_t)LH_MIB)
#define GIB ((int64_t)LH_GIB)
#define WEEK_MS (7 * LH_DAY_MS)

enum { MOST_PROCESSES = 1000, START_MS = 100000 };

/// The size of process `index`, this long after the start.
typedef int64_t curve_fn(int index, int64_t age_ms);

static struct {
    struct sentry sentry;
    Lh__Trigger *triggers[2];
    size_t trigger_count;
    struct sentry_time now;
    int count;
    curve_fn *curve;
    struct {
        const char *service;
        int64_t limit_bytes, bytes, cpu_ns;
    } processes[MOST_PROCESSES];
    int64_t looks, reads;
    LH_VECTOR(Lh__FiringReport) firings;
} node;

/// A process spends a nanosecond on every four bytes that it gains or frees.
static int64_t sense_cpu(LH_UNUSED void *context, pid_t pid)
{
    int64_t bytes = node.curve(pid - 1, node.now.boot_ms - START_MS);
    node.processes[pid - 1].cpu_ns += llabs(bytes - node.processes[pid - 1].bytes) / 4;
    node.processes[pid - 1].bytes = bytes;
    node.looks++;
    return node.processes[pid - 1].cpu_ns;
}

static int64_t sense_size(LH_UNUSED void *context, pid_t pid)
{
    node.reads++;
    return node.processes[pid - 1].bytes;
}

static void start_sentry(void)
{
    node.sentry = (struct sentry){.senses = {sense_cpu, sense_size, NULL}};
    sentry_set(&node.sentry, node.triggers, node.trigger_count);
}

static void start_node(int count, curve_fn *curve)
{
    memset(&node, 0, sizeof node);
    node.now = (struct sentry_time){START_MS, START_MS};
    node.count = count;
    node.curve = curve;
    for (int i = 0; i < count; i++)
        node.processes[i].service = "shop";
    start_sentry();
}

static int stop_node(LH_UNUSED void **state)
{
    sentry_deinit(&node.sentry);
    return 0;
}

static Lh__Trigger *add_trigger(const char *threshold, int64_t within_ms, int64_t cooldown_ms)
{
    Lh__Trigger *trigger = lh_pb_new(test_arena(), &lh__trigger__descriptor);
    assert_true(trigger && (trigger->select = lh_pb_new(test_arena(), &lh__selection__descriptor)));
    trigger->name = "test";
    trigger->cooldown_ms = cooldown_ms;
    LH_PB_SET(trigger, id, node.trigger_count + 1);
    assert_ok(lh_trigger_parse_threshold(threshold, trigger));
    if (within_ms) {
        trigger->condition = LH__TRIGGER__CONDITION__JUMP;
        LH_PB_SET(trigger, within_ms, within_ms);
    }
    assert_ok(lh_trigger_check(trigger));
    node.triggers[node.trigger_count++] = trigger;
    sentry_set(&node.sentry, node.triggers, node.trigger_count);
    return trigger;
}

static void run_for(int64_t duration_ms)
{
    for (int i = 0; i < node.count; i++) {
        struct sentry_process process = {(uint64_t)i + 1, i + 1, node.processes[i].service, "",
                                         node.processes[i].limit_bytes};
        assert_ok(sentry_meet(&node.sentry, &process));
    }
    sentry_end_roll(&node.sentry);
    for (int64_t end_ms = node.now.boot_ms + duration_ms; node.now.boot_ms < end_ms;) {
        sentry_look(&node.sentry, node.now.boot_ms);
        for (Lh__FiringReport firing; sentry_fire(&node.sentry, node.now, &firing);)
            assert_true(LH_PUSH(test_arena(), &node.firings, firing));
        int64_t wait_ms = LH_MIN(node.sentry.due_boot_ms, end_ms) - node.now.boot_ms;
        assert_in_range(wait_ms, 1, TRIPWIRE_LONGEST_WAIT_MS);
        node.now.boot_ms += wait_ms;
        node.now.unix_ms += wait_ms;
    }
}

static void restart_agent(int64_t clock_step_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__TriggerState saved = LH__TRIGGER_STATE__INIT;
    assert_ok(sentry_save(&node.sentry, node.now, &arena, &saved));
    sentry_deinit(&node.sentry);
    node.now.unix_ms += clock_step_ms;
    start_sentry();
    assert_ok(sentry_restore(&node.sentry, node.now, &saved));
}

static int64_t fired_at_ms(size_t index)
{
    assert_true(index < node.firings.count);
    return node.firings.items[index].time_unix_ms - START_MS;
}

static int64_t gib_a_week(LH_UNUSED int index, int64_t age_ms)
{
    return age_ms / LH_SECOND_MS * GIB / (WEEK_MS / LH_SECOND_MS);
}

TEST(a_slow_leak_fires_once_as_it_crosses_however_often_the_agent_restarts)
{
    start_node(1, gib_a_week);
    add_trigger("1G", 0, LH_HOUR_MS);
    for (int day = 0; day < 21; day++) {
        run_for(LH_DAY_MS - 1);
        restart_agent(0);
    }
    assert_int_equal(node.firings.count, 1);
    assert_in_range(fired_at_ms(0), WEEK_MS, WEEK_MS + LH_SECOND_MS);
}

/// It flutters by 4% around its level, which is 1 GiB by day and half that by night.
static int64_t daily_load(LH_UNUSED int index, int64_t age_ms)
{
    int64_t level = age_ms % LH_DAY_MS < LH_DAY_MS / 2 ? GIB : GIB / 2;
    return level + (age_ms / LH_MINUTE_MS % 2 ? -level : level) / 25;
}

TEST(a_process_fires_again_only_after_it_has_fallen_well_back)
{
    start_node(1, daily_load);
    add_trigger("1G", 0, LH_MINUTE_MS);
    run_for(2 * WEEK_MS);
    assert_int_equal(node.firings.count, 14);
    for (size_t day = 0; day < 14; day++)
        assert_in_range(fired_at_ms(day) - (int64_t)day * LH_DAY_MS, 0, TRIPWIRE_LONGEST_WAIT_MS);
}

static int64_t sawtooth(LH_UNUSED int index, int64_t age_ms)
{
    return age_ms / LH_MINUTE_MS % 2 ? GIB / 4 : 2 * GIB;
}

TEST(the_cool_down_holds_across_restarts)
{
    start_node(1, sawtooth);
    add_trigger("1G", 0, 6 * LH_HOUR_MS);
    for (int hour = 0; hour < 14 * 24; hour++) {
        run_for(LH_HOUR_MS);
        restart_agent(0);
    }
    assert_int_equal(node.firings.count, 14 * 4);
    for (size_t i = 1; i < node.firings.count; i++)
        assert_true(fired_at_ms(i) - fired_at_ms(i - 1) >= 6 * LH_HOUR_MS);
}

TEST(a_clock_that_is_set_back_costs_one_cool_down_at_most)
{
    start_node(1, sawtooth);
    add_trigger("1G", 0, LH_HOUR_MS);
    run_for(LH_MINUTE_MS);
    restart_agent(-365 * LH_DAY_MS);
    run_for(LH_HOUR_MS - LH_SECOND_MS);
    assert_int_equal(node.firings.count, 1);
    run_for(2 * LH_MINUTE_MS);
    assert_int_equal(node.firings.count, 2);
}

/// Idle for ten minutes, and then 100 MiB a second.
static int64_t runaway(int index, int64_t age_ms)
{
    return 50 * MIB + (index ? 0 : LH_MAX(age_ms - 10 * LH_MINUTE_MS, 0) * 100 * MIB / 1000);
}

TEST(a_runaway_is_caught_near_its_own_share_while_sleepers_are_hardly_read)
{
    start_node(500, runaway);
    for (int i = 0; i < node.count; i++)
        node.processes[i].limit_bytes = i ? 64 * GIB : 2 * GIB;
    add_trigger("60%", 0, LH_HOUR_MS);
    run_for(11 * LH_MINUTE_MS);
    assert_int_equal(node.firings.count, 1);
    const Lh__FiringReport *firing = &node.firings.items[0];
    assert_int_equal(firing->limit_bytes, 2 * GIB);
    assert_in_range(firing->private_bytes, 2 * GIB * 60 / 100, 2 * GIB * 62 / 100);
    assert_in_range(node.reads, 2 * 500, 2 * 500 + 50);
    assert_in_range(node.looks, 500 * 11 * 15, 500 * (11 * 15 + 2));
}

TEST(a_lowered_limit_fires_though_the_process_sleeps)
{
    start_node(2, runaway);
    add_trigger("60%", 0, LH_HOUR_MS);
    run_for(LH_MINUTE_MS); // with no limit known
    assert_int_equal(node.firings.count, 0);
    node.processes[1].limit_bytes = 64 * MIB;
    run_for(1);
    assert_int_equal(node.firings.count, 1);
    assert_int_equal(node.firings.items[0].pid, 2);
}

/// All but the last cross after a minute, and the last one after five.
static int64_t stampede(int index, int64_t age_ms)
{
    int64_t start_ms = (index == node.count - 1 ? 5 : 1) * LH_MINUTE_MS;
    return age_ms < start_ms ? MIB : 2 * GIB + (index == 417) * GIB;
}

TEST(a_thousand_workers_make_one_firing_and_a_latecomer_waits_for_the_cool_down)
{
    start_node(1000, stampede);
    node.processes[0].service = "cart";
    add_trigger("1G", 0, 10 * LH_MINUTE_MS);
    run_for(LH_HOUR_MS);
    assert_int_equal(node.firings.count, 3);
    assert_string_equal(node.firings.items[0].service, "cart");
    assert_int_equal(node.firings.items[1].processes, 998);
    assert_int_equal(node.firings.items[1].pid, 418);
    assert_int_equal(node.firings.items[2].pid, 1000);
    assert_int_equal(fired_at_ms(2), fired_at_ms(1) + 10 * LH_MINUTE_MS);
}

TEST(many_services_take_turns_and_only_those_selected_count)
{
    start_node(100, stampede);
    for (int i = 0; i < node.count; i++)
        node.processes[i].service = test_text("service-%d", i);
    add_trigger("1G", 0, LH_HOUR_MS);
    add_trigger("1G", 0, LH_HOUR_MS)->select->service = "service-70";
    run_for(LH_HOUR_MS);
    assert_int_equal(node.firings.count, SENTRY_MOST_RESTS + 1);
    assert_string_equal(node.firings.items[SENTRY_MOST_RESTS].service, "service-70");
    run_for(LH_DAY_MS / 4);
    assert_int_equal(node.firings.count, 100 + 1);
}

/// 400 MiB in every five minutes for ever, and on top of it 200 MiB at noon on Fridays.
static int64_t climb_with_steps(LH_UNUSED int index, int64_t age_ms)
{
    int64_t steps = (age_ms + 5 * LH_DAY_MS / 2) / WEEK_MS;
    return age_ms / LH_SECOND_MS * 400 * MIB / 300 + steps * 200 * MIB;
}

TEST(a_jump_is_a_rise_within_its_time_and_not_a_steady_climb)
{
    start_node(1, climb_with_steps);
    add_trigger("500M", 5 * LH_MINUTE_MS, LH_HOUR_MS);
    run_for(WEEK_MS);
    assert_int_equal(node.firings.count, 1);
    assert_in_range(fired_at_ms(0), 9 * LH_DAY_MS / 2, 9 * LH_DAY_MS / 2 + LH_SECOND_MS);
    assert_in_range(node.firings.items[0].rise_bytes, 500 * MIB, 600 * MIB);
}

static int64_t weekly_steps(LH_UNUSED int index, int64_t age_ms)
{
    return GIB + (age_ms + LH_DAY_MS) / WEEK_MS * 600 * MIB;
}

TEST(a_jump_after_days_of_sleep_fires_each_time_even_as_other_triggers_come)
{
    start_node(1, weekly_steps);
    add_trigger("500M", LH_MINUTE_MS, LH_HOUR_MS);
    run_for(6 * LH_DAY_MS - 1);
    add_trigger("1T", 0, LH_HOUR_MS);
    run_for(2 * WEEK_MS + LH_HOUR_MS);
    assert_int_equal(node.firings.count, 3);
    assert_int_equal(node.firings.items[2].rise_bytes, 600 * MIB);
}

TEST(a_removed_trigger_leaves_nothing_behind)
{
    start_node(1, sawtooth);
    add_trigger("1G", 0, LH_DAY_MS);
    run_for(LH_SECOND_MS);
    assert_int_equal(node.firings.count, 1);
    sentry_set(&node.sentry, NULL, 0);
    sentry_end_roll(&node.sentry);
    Lh__TriggerState saved = LH__TRIGGER_STATE__INIT;
    assert_ok(sentry_save(&node.sentry, node.now, test_arena(), &saved));
    assert_int_equal(saved.n_rests + saved.n_spent + node.sentry.subjects.count, 0);
}

#define ON_NODE(test) cmocka_unit_test_teardown(test, stop_node)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_NODE(a_slow_leak_fires_once_as_it_crosses_however_often_the_agent_restarts),
        ON_NODE(a_process_fires_again_only_after_it_has_fallen_well_back),
        ON_NODE(the_cool_down_holds_across_restarts),
        ON_NODE(a_clock_that_is_set_back_costs_one_cool_down_at_most),
        ON_NODE(a_runaway_is_caught_near_its_own_share_while_sleepers_are_hardly_read),
        ON_NODE(a_lowered_limit_fires_though_the_process_sleeps),
        ON_NODE(a_thousand_workers_make_one_firing_and_a_latecomer_waits_for_the_cool_down),
        ON_NODE(many_services_take_turns_and_only_those_selected_count),
        ON_NODE(a_jump_is_a_rise_within_its_time_and_not_a_steady_climb),
        ON_NODE(a_jump_after_days_of_sleep_fires_each_time_even_as_other_triggers_come),
        ON_NODE(a_removed_trigger_leaves_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
