// How far a finding reaches: its rate, nodes and versions, and the time that it leaves.
#include "tests/server/analysis/simulator.h"

#define SITE "malloc;open_session;main"

static const struct world an_hour = {
    .nodes = 8, .snapshots = 13, .window_s = 3600, .youngest_s = 600, .oldest_s = 900};
static const struct source leak = {SITE, LEAKS, 0.1};
static const double leak_bytes_per_s = 0.1 * SIMULATED_SAMPLE_BYTES;

static const Lh__Finding *only_leak(const struct lh_fleet *fleet)
{
    Lh__LeaksReply *reply = judge(fleet);
    assert_int_equal(count_verdicts(reply, LH__VERDICT__LEAK), 1);
    return reply->findings[0];
}

static void assert_near(double value, double wanted)
{
    assert_in_range(value, 0.85 * wanted, 1.15 * wanted);
}

static void assert_rate(const Lh__Finding *finding, int processes)
{
    assert_near((double)finding->fleet_bytes_per_hour, processes * 3600 * leak_bytes_per_s);
}

static double relative_width(double samples_per_s)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, an_hour, {SITE, LEAKS, samples_per_s});
    const Lh__Finding *found = only_leak(&fleet);
    assert_in_range(found->fleet_bytes_per_hour, found->fleet_bytes_per_hour_low + 1,
                    found->fleet_bytes_per_hour_high - 1);
    return (double)(found->fleet_bytes_per_hour_high - found->fleet_bytes_per_hour_low) /
           (double)found->fleet_bytes_per_hour;
}

TEST(a_hundred_times_the_samples_make_the_interval_a_tenth_as_wide)
{
    assert_in_range(relative_width(0.003) / relative_width(0.3), 6, 16);
}

TEST(nodes_are_listed_as_having_it_or_not)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, an_hour, {SITE, LEAKS, 0.1, .only_nodes = 2},
             {SITE, LEAKS, 0.1, .only_nodes = 1});
    const Lh__Finding *found = only_leak(&fleet);
    assert_int_equal(found->n_nodes_with, 2);
    assert_string_equal(found->nodes_with[0], "node-0");
    assert_int_equal(found->nodes_clear, 6);
    assert_int_equal(found->n_nodes_without, 6);
    assert_string_equal(found->nodes_without[0], "node-2");
    assert_rate(found, 3);
}

TEST(a_node_is_not_clear_of_a_leak_too_faint_to_show_on_it)
{
    AUTO_FLEET(fleet);
    struct world many = an_hour;
    many.nodes = 60;
    SIMULATE(&fleet, 1, many, {SITE, LEAKS, 0.0003});
    const Lh__Finding *found = only_leak(&fleet);
    assert_in_range(found->nodes_growing, 30, 55);
    assert_int_equal(found->nodes_clear, 0);
}

TEST(small_release_is_cleared_however_large_the_fleet_that_leaks)
{
    AUTO_FLEET(fleet);
    struct world world = {.nodes = 1200,
                          .snapshots = 2,
                          .window_s = 3600,
                          .youngest_s = 3600,
                          .oldest_s = 20000,
                          .version = "old",
                          .canaries = 2};
    SIMULATE(&fleet, 1, world, {SITE, LEAKS, 0.02, .only_version = "old"});
    const Lh__Finding *finding = only_leak(&fleet);
    assert_int_equal(finding->nodes_growing, 1198);
    assert_int_equal(finding->nodes_clear, 2);
    assert_int_equal(finding->n_versions_without, 1);
}

TEST(node_that_is_between_its_own_bursts_is_not_cleared)
{
    AUTO_FLEET(fleet);
    struct world world = an_hour;
    world.nodes = 200;
    SIMULATE(&fleet, 1, world, {SITE, LEAKS_IN_BURSTS, 0.02, world.window_s});
    const Lh__Finding *finding = only_leak(&fleet);
    assert_true(finding->nodes_growing < 190);
    assert_int_equal(finding->nodes_clear, 0);
}

TEST(a_canary_is_not_hidden_by_the_cache_that_all_versions_have)
{
    AUTO_FLEET(fleet);
    struct world rollout = an_hour;
    rollout.nodes = 60;
    rollout.canaries = 1;
    rollout.version = "old";
    SIMULATE(&fleet, 1, rollout, {SITE, WARMS_UP, 300, 500},
             {SITE, LEAKS, 0.1, .only_version = "next"});
    const Lh__Finding *found = only_leak(&fleet);
    assert_int_equal(found->n_versions_with, 1);
    assert_string_equal(found->versions_with[0], "next");
    assert_int_equal(found->n_versions_without, 1);
    assert_string_equal(found->versions_without[0], "old");
    assert_int_equal(found->nodes_growing, 1);
    assert_string_equal(found->nodes_with[0], "node-59");
}

TEST(a_busy_node_does_not_get_its_own_chance_to_pass_off_a_cache)
{
    struct world lopsided = {100, 1, 0, 3000, 3600, .lopsided = 30};
    for (int seed = 0; seed < 20; seed++) {
        AUTO_FLEET(fleet);
        SIMULATE(&fleet, seed, lopsided, {SITE, WARMS_UP, 30, 1200});
        assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), 0);
    }
}

static void count(struct lh_fleet *fleet, struct lh_counters *counters, enum lh_counter counter,
                  int64_t value)
{
    struct lh_point point = {EPOCH_UNIX_MS + LH_HOUR_MS, (double)value};
    assert_ok(lh_counters_add(&fleet->arena, counters, counter, NULL, point));
}

static void put_in_cgroup(struct lh_fleet *fleet, size_t process, int64_t used, int64_t limit)
{
    struct lh_counters *counters = &fleet->processes.items[process].counters;
    count(fleet, counters, LH_COUNTER_PRIVATE, LH_GIB);
    count(fleet, counters, LH_COUNTER_CGROUP_USED, used);
    count(fleet, counters, LH_COUNTER_CGROUP_LIMIT, limit);
}

TEST(the_first_limit_of_a_node_that_leaks_sets_the_time_left)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, an_hour, {SITE, LEAKS, 0.1, .only_nodes = 4});
    assert_false(only_leak(&fleet)->has_seconds_to_limit);

    put_in_cgroup(&fleet, 1, LH_GIB, 9 * LH_GIB);
    put_in_cgroup(&fleet, 7, LH_GIB, LH_GIB + 1);
    assert_string_equal(only_leak(&fleet)->limit_node, "node-1");
    assert_near((double)only_leak(&fleet)->seconds_to_limit, 8.0 * LH_GIB / leak_bytes_per_s);

    struct lh_node_history node = {.name = "node-2"};
    count(&fleet, &node.counters, LH_COUNTER_NODE_AVAILABLE, 2 * LH_GIB);
    assert_true(LH_PUSH(&fleet.arena, &fleet.nodes, node));
    assert_string_equal(only_leak(&fleet)->limit_node, "node-2");
    assert_near((double)only_leak(&fleet)->seconds_to_limit, 2.0 * LH_GIB / leak_bytes_per_s);
}

TEST(workers_in_one_cgroup_use_up_its_room_together)
{
    for (int sharers = 1; sharers <= 8; sharers *= 8) {
        AUTO_FLEET(fleet);
        SIMULATE(&fleet, 1, an_hour, leak);
        for (size_t i = 0; i < fleet.processes.count; i++) {
            fleet.processes.items[i].node = "host";
            put_in_cgroup(&fleet, i, sharers * LH_GIB, (sharers + 4) * LH_GIB);
        }
        assert_near((double)only_leak(&fleet)->seconds_to_limit,
                    4.0 * LH_GIB / sharers / leak_bytes_per_s);
    }
}

/// Turns a stack's rows into mappings, and has private bytes rise by so much a second.
static void map_and_touch(struct lh_fleet *fleet, const char *function, double bytes_per_s)
{
    for (size_t i = 0; i < fleet->processes.count; i++) {
        struct lh_history *process = &fleet->processes.items[i];
        for (size_t j = 0; j < process->snapshots.count; j++) {
            const struct lh_snapshot *snapshot = &process->snapshots.items[j];
            for (size_t k = 0; k < snapshot->row_count; k++) {
                struct lh_row *row = (struct lh_row *)&snapshot->rows[k];
                const struct lh_stack *stack = lh_fleet_stack(fleet, row->stack);
                if (strcmp(stack->frames->function, function) == 0)
                    row->kind = LH__KIND__MMAP;
            }
            struct lh_point point = {snapshot->time_unix_ms,
                                     bytes_per_s * (double)snapshot->age_ms / 1000};
            assert_ok(lh_counters_add(&fleet->arena, &process->counters, LH_COUNTER_PRIVATE, NULL,
                                      point));
        }
        count(fleet, &process->counters, LH_COUNTER_CGROUP_USED, LH_GIB);
        count(fleet, &process->counters, LH_COUNTER_CGROUP_LIMIT, 9 * LH_GIB);
    }
}

TEST(untouched_mappings_do_not_get_the_time_left_of_a_heap_leak_beside_them)
{
    double heap_bytes_per_s = SIMULATED_SAMPLE_BYTES;
    for (int touched = 0; touched <= 3; touched += 3) {
        AUTO_FLEET(fleet);
        SIMULATE(&fleet, 1, an_hour, {"keep;main", LEAKS, 1}, {"reserve;main", LEAKS, 10});
        map_and_touch(&fleet, "reserve", (1.2 + touched) * heap_bytes_per_s);
        const Lh__LeaksReply *reply = judge(&fleet);
        assert_true(finding_through(reply, "keep")->has_seconds_to_limit);
        assert_int_equal(finding_through(reply, "reserve")->has_seconds_to_limit, touched > 0);
    }
}

TEST(a_node_whose_clock_is_behind_still_runs_but_a_silent_one_does_not)
{
    AUTO_FLEET(fleet);
    struct world skewed = an_hour;
    skewed.skew_s = 800;
    SIMULATE(&fleet, 1, skewed, leak);
    assert_rate(only_leak(&fleet), 8);
    for (size_t i = 0; i < 4; i++)
        fleet.processes.items[i].snapshots.count = 5;
    assert_rate(only_leak(&fleet), 4);
}

TEST(a_level_caches_noise_is_no_part_of_the_services_growth)
{
    for (int seed = 0; seed < 10; seed++) {
        AUTO_FLEET(fleet);
        SIMULATE(&fleet, seed, an_hour, {SITE, LEAKS, 0.003},
                 {"malloc;cache_put;main", QUEUE, 1000, 400});
        assert_true(only_leak(&fleet)->share_of_growth == 1);
    }
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, an_hour, leak, {"malloc;load;main", ONE_OFF, 2000, 2650});
    assert_true(only_leak(&fleet)->share_of_growth < 0.5);
}

/// Half an hour of some new processes, which ends so long before the others'.
static void run_earlier(struct lh_fleet *fleet, int64_t earlier_ms, int nodes, const char *version,
                        struct source source)
{
    size_t first = fleet->processes.count;
    SIMULATE(fleet, 1, ((struct world){nodes, 13, 1800, 60, 60, .version = version}), source);
    for (size_t i = first; i < fleet->processes.count; i++) {
        struct lh_history *process = &fleet->processes.items[i];
        process->ended = earlier_ms > 0;
        process->started_unix_ms = process->observed_since_unix_ms -= earlier_ms;
        for (size_t j = 0; j < process->snapshots.count; j++)
            process->snapshots.items[j].time_unix_ms -= earlier_ms;
    }
}

static const struct source healthy = {"malloc;load;main", START_UP, 20};

TEST(time_in_which_nothing_ran_does_not_make_a_burst_of_a_leak)
{
    for (int earlier_leaks = 0; earlier_leaks <= 1; earlier_leaks++) {
        AUTO_FLEET(fleet);
        run_earlier(&fleet, LH_DAY_MS, 3, NULL, earlier_leaks ? leak : healthy);
        run_earlier(&fleet, 0, 3, NULL, leak);
        assert_rate(only_leak(&fleet), 3);
    }
}

TEST(days_of_short_healthy_lives_do_not_hide_the_leak_of_a_new_release)
{
    for (int leaks = 0; leaks <= 1; leaks++) {
        AUTO_FLEET(fleet);
        for (int life = 1; life <= 200; life++)
            run_earlier(&fleet, 30 * LH_MINUTE_MS * life, 1, "old", healthy);
        run_earlier(&fleet, 0, 3, "new", leaks ? leak : (struct source){SITE, ONE_OFF, 200, 900});
        assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), leaks);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hundred_times_the_samples_make_the_interval_a_tenth_as_wide),
        cmocka_unit_test(nodes_are_listed_as_having_it_or_not),
        cmocka_unit_test(a_node_is_not_clear_of_a_leak_too_faint_to_show_on_it),
        cmocka_unit_test(small_release_is_cleared_however_large_the_fleet_that_leaks),
        cmocka_unit_test(node_that_is_between_its_own_bursts_is_not_cleared),
        cmocka_unit_test(a_canary_is_not_hidden_by_the_cache_that_all_versions_have),
        cmocka_unit_test(a_busy_node_does_not_get_its_own_chance_to_pass_off_a_cache),
        cmocka_unit_test(the_first_limit_of_a_node_that_leaks_sets_the_time_left),
        cmocka_unit_test(workers_in_one_cgroup_use_up_its_room_together),
        cmocka_unit_test(untouched_mappings_do_not_get_the_time_left_of_a_heap_leak_beside_them),
        cmocka_unit_test(a_node_whose_clock_is_behind_still_runs_but_a_silent_one_does_not),
        cmocka_unit_test(a_level_caches_noise_is_no_part_of_the_services_growth),
        cmocka_unit_test(time_in_which_nothing_ran_does_not_make_a_burst_of_a_leak),
        cmocka_unit_test(days_of_short_healthy_lives_do_not_hide_the_leak_of_a_new_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
