// What a verdict says, and what it refuses to say.
#include "tests/server/analysis/simulator.h"

static const struct world half_minute = {
    .nodes = 4, .snapshots = 30, .window_s = 29, .youngest_s = 0.5, .oldest_s = 1};
static const struct source leak = {"malloc;open_session;main", LEAKS, 2};
static const struct source cache = {"malloc;cache_put;main", FILLS, 200, 5};

static struct world lasting(double window_s)
{
    struct world world = half_minute;
    world.window_s = window_s;
    world.snapshots = (int)window_s + 1;
    return world;
}

static struct lh_snapshot *last_of(struct lh_history *process)
{
    return &process->snapshots.items[process->snapshots.count - 1];
}

static void assert_suspect(const struct lh_fleet *fleet, const char *caveat)
{
    Lh__LeaksReply *reply = judge(fleet);
    assert_true(has_verdict(reply, "open_session", LH__VERDICT__SUSPECT));
    assert_contains(reply->findings[0]->caveats[0], caveat);
}

TEST(a_finding_says_whether_its_stack_was_cut)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, half_minute, leak);
    assert_false(judge(&fleet)->findings[0]->cut);
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&fleet.stacks, &cursor));)
        ((struct lh_stack *)entry->pointer)->truncated = true;
    assert_true(judge(&fleet)->findings[0]->cut);
}

TEST(a_leak_comes_before_a_larger_cache_with_its_figures)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, half_minute, leak, cache, {"malloc;serve;main", QUEUE, 5, 0.1});
    Lh__LeaksReply *reply = judge(&fleet);
    lh_fleet_deinit(&fleet); // the reply borrows nothing
    assert_int_equal(count_verdicts(reply, LH__VERDICT__LEAK), 1);
    assert_int_equal(count_verdicts(reply, LH__VERDICT__SUSPECT), 0);
    assert_true(has_verdict(reply, "cache_put", LH__VERDICT__LEVEL));
    assert_int_equal(reply->n_notes, 0);

    const Lh__Finding *found = reply->findings[0];
    int64_t bytes_per_hour = INT64_C(4) * 2 * 3600 * SIMULATED_SAMPLE_BYTES;
    assert_string_equal(found->frames[found->blame]->function, "open_session");
    assert_string_equal(found->service, "shop");
    assert_in_range(found->fleet_bytes_per_hour, 0.8 * bytes_per_hour, 1.2 * bytes_per_hour);
    assert_int_equal(found->nodes_growing, 4);
    assert_int_equal(found->nodes_total, 4);
    assert_int_equal(found->block_bytes, 4096);
    assert_in_range(found->since_unix_ms, EPOCH_UNIX_MS - 1001, EPOCH_UNIX_MS);
    assert_true(found->has_share_freed && found->share_freed == 0);
}

TEST(an_id_follows_the_service_and_the_site_and_not_the_data)
{
    AUTO_FLEET(first);
    AUTO_FLEET(second);
    SIMULATE(&first, 1, half_minute, leak, cache);
    SIMULATE(&second, 2, lasting(50), {"calloc;open_session#9;login;main", LEAKS, 5});
    const char *id = judge(&first)->findings[0]->id;
    assert_int_equal(strspn(id, "0123456789abcdef"), 6);
    assert_string_equal(judge(&second)->findings[0]->id, id);
    for (size_t i = 0; i < second.processes.count; i++)
        second.processes.items[i].service = "other";
    assert_string_not_equal(judge(&second)->findings[0]->id, id);
}

TEST(a_filling_cache_is_never_more_than_a_suspect)
{
    for (int window_s = 1; window_s < 30; window_s++) {
        AUTO_FLEET(fleet);
        SIMULATE(&fleet, window_s, lasting(window_s), {"malloc;cache_put;main", FILLS, 200, 10});
        assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), 0);
    }
}

TEST(young_processes_are_too_early_to_tell)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, lasting(9), leak);
    assert_suspect(&fleet, "Too early");
    assert_contains(judge(&fleet)->notes[0], "Ask again in 6 s");
    assert_in_range(judge(&fleet)->ask_again_seconds, 6, 7);
    assert_in_range(judge(&fleet)->findings[0]->ask_again_seconds, 6, 7);
}

TEST(nobody_is_told_to_ask_again_about_processes_that_have_ended)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, lasting(9), leak);
    for (size_t i = 0; i < fleet.processes.count; i++)
        fleet.processes.items[i].ended = true;
    assert_contains(judge(&fleet)->notes[0], "That takes another 6 s of uptime");
}

TEST(few_samples_make_a_suspect)
{
    AUTO_FLEET(fleet);
    struct lh_cohort cohorts[25] = {0};
    for (size_t i = 3; i < LH_COUNT(cohorts); i += 3)
        cohorts[i] = (struct lh_cohort){1 << 19, 1};
    struct lh_row row = {.stack = fixture_stack(&fleet, leak.frames),
                         .live_bytes = 8 << 19,
                         .samples = 8,
                         .cohorts = cohorts,
                         .cohort_count = LH_COUNT(cohorts)};
    fixture_snapshot(&fleet, fixture_process(&fleet, "a", 1), 25, &row, 1)->cohort_seconds = 1;
    last_of(fleet.processes.items)->sample_bytes = SIMULATED_SAMPLE_BYTES;
    assert_suspect(&fleet, "Too few samples");
}

TEST(only_a_process_that_lost_no_samples_can_prove_a_leak)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, half_minute, leak);
    for (size_t i = 1; i < fleet.processes.count; i++)
        last_of(&fleet.processes.items[i])->lost_samples = 1;
    assert_true(has_verdict(judge(&fleet), "open_session", LH__VERDICT__LEAK));
    last_of(&fleet.processes.items[0])->lost_samples = 1;
    assert_suspect(&fleet, "lost samples");
    assert_contains(judge(&fleet)->notes[0], "4 of 4 processes lost samples");
}

TEST(a_clean_exit_does_not_undo_a_leak)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, half_minute, leak);
    int64_t bytes_per_hour = judge(&fleet)->findings[0]->fleet_bytes_per_hour;
    for (size_t i = 0; i < fleet.processes.count; i++) {
        fixture_snapshot(&fleet, &fleet.processes.items[i], 31, NULL, 0)->final = true;
        fleet.processes.items[i].ended = true;
    }
    Lh__LeaksReply *reply = judge(&fleet);
    assert_true(has_verdict(reply, "open_session", LH__VERDICT__LEAK));
    assert_int_equal(reply->findings[0]->fleet_bytes_per_hour, bytes_per_hour);
}

TEST(inherited_blocks_are_not_evidence)
{
    for (int inherited = 0; inherited <= 1; inherited++) {
        AUTO_FLEET(fleet);
        struct lh_history *process = fixture_process(&fleet, "a", 1);
        for (int64_t i = 1; i <= 20; i++) {
            struct lh_row row = {.stack = fixture_stack(&fleet, leak.frames),
                                 .live_bytes = i << 20,
                                 .samples = 10 * i,
                                 .inherited = {inherited * (i << 20), inherited * (10 * i)}};
            fixture_snapshot(&fleet, process, (double)i, &row, 1);
        }
        assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), !inherited);
    }
}

TEST(after_an_attach_private_bytes_must_rise_too)
{
    for (int64_t rise = 0; rise <= 1; rise++) {
        AUTO_FLEET(fleet);
        SIMULATE(&fleet, 1, half_minute, leak);
        for (size_t i = 0; i < fleet.processes.count; i++) {
            struct lh_history *process = &fleet.processes.items[i];
            process->started_unix_ms -= LH_HOUR_MS;
            for (int64_t at_s = 0; at_s < 30; at_s++) {
                struct lh_point point = {EPOCH_UNIX_MS + 1000 * at_s,
                                         (double)((900 + rise * at_s) << 20)};
                assert_ok(lh_counters_add(&fleet.arena, &process->counters, LH_COUNTER_PRIVATE,
                                          NULL, point));
            }
        }
        if (rise)
            assert_true(has_verdict(judge(&fleet), "open_session", LH__VERDICT__LEAK));
        else
            assert_suspect(&fleet, "Private bytes");
    }
}

TEST(older_processes_vouch_for_a_warm_up_but_not_for_a_new_leak)
{
    AUTO_FLEET(fleet);
    struct world old = half_minute, young = half_minute;
    old.youngest_s = old.oldest_s = 2000;
    old.version = "1";
    young.version = "2";
    struct source slow_cache = {"malloc;cache_put;main", FILLS, 300, 60};
    SIMULATE(&fleet, 1, young, slow_cache, leak);
    assert_true(has_verdict(judge(&fleet), "cache_put", LH__VERDICT__LEAK));
    SIMULATE(&fleet, 1, old, slow_cache);
    Lh__LeaksReply *reply = judge(&fleet);
    assert_true(has_verdict(reply, "cache_put", LH__VERDICT__LEVEL));
    assert_true(has_verdict(reply, "open_session", LH__VERDICT__LEAK));
    assert_string_equal(reply->findings[0]->since_version, "2");
    assert_int_equal(reply->findings[0]->nodes_growing, 4);
    assert_int_equal(reply->findings[0]->nodes_total, 8);
}

TEST(a_leak_that_only_ended_processes_had_is_a_suspect)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, half_minute, leak, cache);
    for (size_t i = 0; i < fleet.processes.count; i++)
        fleet.processes.items[i].ended = true;
    SIMULATE(&fleet, 1, half_minute, cache);
    assert_suspect(&fleet, "have ended");
}

TEST(a_rise_that_is_short_beside_the_uptime_is_a_suspect)
{
    AUTO_FLEET(fleet);
    struct world old = half_minute;
    old.youngest_s = old.oldest_s = 2000;
    SIMULATE(&fleet, 1, old, {leak.frames, LEAKS_FROM, 2, 0});
    assert_suspect(&fleet, "too short");
}

TEST(one_array_that_doubles_is_a_suspect)
{
    AUTO_FLEET(fleet);
    struct world alone = half_minute;
    alone.nodes = 1;
    SIMULATE(&fleet, 1, alone, {leak.frames, DOUBLES, 3});
    assert_suspect(&fleet, "Too few");
}

TEST(notes_say_why_there_is_no_answer)
{
    AUTO_FLEET(fleet);
    assert_contains(judge(&fleet)->notes[0], "no snapshots");
    struct lh_snapshot *only =
        fixture_snapshot(&fleet, fixture_process(&fleet, "a", 1), 1, NULL, 0);
    Lh__LeaksReply *reply = judge(&fleet);
    assert_int_equal(reply->n_findings, 0);
    assert_contains(reply->notes[0], "one snapshot without ages");
    assert_contains(reply->notes[1], "nothing that is live was sampled");
    only->final = true;
    assert_contains(judge(&fleet)->notes[0], "at exit");
}

TEST(services_are_judged_apart_and_a_limit_keeps_the_worst)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, half_minute, {leak.frames, LEAKS, 9});
    for (size_t i = 0; i < fleet.processes.count; i++)
        fleet.processes.items[i].service = "worse";
    SIMULATE(&fleet, 1, half_minute, leak);
    Lh__LeaksQuery query = LH__LEAKS_QUERY__INIT;
    query.limit = 1;
    Lh__LeaksReply *reply;
    assert_ok(leaks_judge(test_arena(), &fleet, &query, &reply));
    assert_true(reply->truncated);
    assert_int_equal(reply->findings_total, 2);
    assert_int_equal(reply->n_findings, 1);
    assert_string_equal(reply->findings[0]->service, "worse");
    assert_int_equal(reply->findings[0]->nodes_total, 4);
    assert_int_equal(reply->nodes, 8);
}

TEST(a_new_process_replaces_its_elder_only_where_ends_are_not_reported)
{
    AUTO_FLEET(fleet);
    struct world alone = half_minute;
    alone.nodes = 1;
    SIMULATE(&fleet, 1, alone, leak);
    int64_t bytes_per_hour = judge(&fleet)->findings[0]->fleet_bytes_per_hour;
    struct lh_history *worker = fixture_process(&fleet, fleet.processes.items[0].node, 2);
    worker->version = "worker";
    worker->started_unix_ms = worker->observed_since_unix_ms += 29100;
    fixture_snapshot(&fleet, worker, 0.1, NULL, 0);
    assert_int_equal(judge(&fleet)->findings[0]->fleet_bytes_per_hour, 0);
    assert_suspect(&fleet, "have ended");
    fleet.processes.items[0].end_is_reported = true;
    assert_int_equal(judge(&fleet)->findings[0]->fleet_bytes_per_hour, bytes_per_hour);
    assert_true(has_verdict(judge(&fleet), "open_session", LH__VERDICT__LEAK));
}

TEST(young_processes_do_not_overrule_older_ones_that_slow_down)
{
    AUTO_FLEET(fleet);
    struct world old = half_minute;
    old.youngest_s = old.oldest_s = 170;
    struct source warm_up = {leak.frames, WARMS_UP, 2000, 150};
    SIMULATE(&fleet, 1, old, warm_up);
    assert_suspect(&fleet, "slowing");
    SIMULATE(&fleet, 1, half_minute, warm_up);
    assert_suspect(&fleet, "slowing");
    SIMULATE(&fleet, 1, half_minute, {leak.frames, LEAKS, 150});
    assert_true(has_verdict(judge(&fleet), "open_session", LH__VERDICT__LEAK));
}

TEST(each_version_has_its_own_rate_and_a_node_counts_once)
{
    enum { PROCESSES = 60, VERSIONS = 20, NODES = 6, COHORTS = 20 };
    AUTO_FLEET(fleet);
    int64_t bytes_per_s = 0;
    for (int i = 0; i < PROCESSES; i++) {
        struct lh_cohort *cohorts = LH_NEW(&fleet.arena, struct lh_cohort, COHORTS);
        assert_non_null(cohorts);
        for (size_t j = 0; j < COHORTS; j++)
            cohorts[j] = (struct lh_cohort){INT64_C(1000) * (1 + i % VERSIONS), 10};
        bytes_per_s += cohorts->bytes;
        struct lh_row row = {.stack = fixture_stack(&fleet, leak.frames),
                             .live_bytes = COHORTS * cohorts->bytes,
                             .samples = COHORTS * cohorts->samples,
                             .cohorts = cohorts,
                             .cohort_count = COHORTS};
        struct lh_history *process = fixture_process(&fleet, test_text("n%d", i % NODES), i + 1);
        process->version = test_text("%d", i % VERSIONS);
        fixture_snapshot(&fleet, process, COHORTS, &row, 1)->cohort_seconds = 1;
    }
    const Lh__Finding *found = judge(&fleet)->findings[0];
    assert_int_equal(found->fleet_bytes_per_hour, 3600 * bytes_per_s);
    assert_int_equal(found->nodes_growing, NODES);
}

TEST(one_lost_sample_in_thousands_is_still_a_loss)
{
    AUTO_FLEET(fleet);
    struct world alone = half_minute;
    alone.nodes = 1;
    SIMULATE(&fleet, 1, alone, {leak.frames, LEAKS, 300});
    last_of(fleet.processes.items)->lost_samples = 1;
    assert_suspect(&fleet, "lost samples");
}

TEST(a_process_that_never_freed_anything_is_said_to_have_freed_none)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, half_minute, leak);
    assert_true(judge(&fleet)->findings[0]->has_share_freed);
    for (size_t i = 0; i < fleet.processes.count; i++)
        fleet.processes.items[i].counts_frees = false;
    assert_false(judge(&fleet)->findings[0]->has_share_freed);
}

TEST(a_long_series_overrules_cohorts_that_are_too_coarse)
{
    AUTO_FLEET(fleet);
    struct lh_history *process = fixture_process(&fleet, "a", 1);
    for (int64_t hour = 1; hour <= 20; hour++) {
        struct lh_cohort cohort = {hour << 22, 8 * hour};
        struct lh_row row = {.stack = fixture_stack(&fleet, leak.frames),
                             .live_bytes = cohort.bytes,
                             .samples = cohort.samples,
                             .cohort_count = 1};
        row.cohorts = lh_arena_copy(&fleet.arena, &cohort, sizeof cohort);
        fixture_snapshot(&fleet, process, 3600.0 * (double)hour, &row, 1)->cohort_seconds = 86400;
    }
    assert_true(has_verdict(judge(&fleet), "open_session", LH__VERDICT__LEAK));
    assert_int_equal(judge(&fleet)->n_notes, 0);
}

TEST(a_few_processes_read_over_time_show_that_old_blocks_die)
{
    AUTO_FLEET(fleet);
    struct world world = lasting(60);
    world.nodes = 12;
    world.snapshots = 7;
    SIMULATE(&fleet, 1, world, leak, {"malloc;cache_put;main", RANDOM_CACHE, 300, 120});
    for (size_t i = 0; i < fleet.processes.count; i++)
        if (i % 4) {
            struct lh_history *process = &fleet.processes.items[i];
            process->snapshots.items[0] = *last_of(process);
            process->snapshots.count = 1;
        }
    assert_true(has_verdict(judge(&fleet), "open_session", LH__VERDICT__LEAK));
    assert_true(has_verdict(judge(&fleet), "cache_put", LH__VERDICT__LEVEL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finding_says_whether_its_stack_was_cut),
        cmocka_unit_test(a_leak_comes_before_a_larger_cache_with_its_figures),
        cmocka_unit_test(an_id_follows_the_service_and_the_site_and_not_the_data),
        cmocka_unit_test(a_filling_cache_is_never_more_than_a_suspect),
        cmocka_unit_test(young_processes_are_too_early_to_tell),
        cmocka_unit_test(nobody_is_told_to_ask_again_about_processes_that_have_ended),
        cmocka_unit_test(few_samples_make_a_suspect),
        cmocka_unit_test(only_a_process_that_lost_no_samples_can_prove_a_leak),
        cmocka_unit_test(a_clean_exit_does_not_undo_a_leak),
        cmocka_unit_test(inherited_blocks_are_not_evidence),
        cmocka_unit_test(after_an_attach_private_bytes_must_rise_too),
        cmocka_unit_test(older_processes_vouch_for_a_warm_up_but_not_for_a_new_leak),
        cmocka_unit_test(a_leak_that_only_ended_processes_had_is_a_suspect),
        cmocka_unit_test(a_rise_that_is_short_beside_the_uptime_is_a_suspect),
        cmocka_unit_test(one_array_that_doubles_is_a_suspect),
        cmocka_unit_test(notes_say_why_there_is_no_answer),
        cmocka_unit_test(services_are_judged_apart_and_a_limit_keeps_the_worst),
        cmocka_unit_test(a_new_process_replaces_its_elder_only_where_ends_are_not_reported),
        cmocka_unit_test(young_processes_do_not_overrule_older_ones_that_slow_down),
        cmocka_unit_test(each_version_has_its_own_rate_and_a_node_counts_once),
        cmocka_unit_test(one_lost_sample_in_thousands_is_still_a_loss),
        cmocka_unit_test(a_process_that_never_freed_anything_is_said_to_have_freed_none),
        cmocka_unit_test(a_long_series_overrules_cohorts_that_are_too_coarse),
        cmocka_unit_test(a_few_processes_read_over_time_show_that_old_blocks_die),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
