#include <math.h>

#include "tests/server/analysis/shown.h"

#define LEAK_FRAMES "malloc;keep;serve;main"
#define LEAK_BYTES_PER_HOUR (0.02 * 3600 * SIMULATED_SAMPLE_BYTES)

#define assert_near(value, wanted, share)                                                          \
    assert_true(fabs((double)(value) - (double)(wanted)) <= (share) * (double)(wanted))

TEST(thousands_of_nodes_are_sampled_from_both_those_that_grow_and_those_that_do_not)
{
    AUTO_FLEET(fleet);
    struct world world = afternoon_of(1200);
    world.snapshots = 3;
    SIMULATE(&fleet, 1, world, {LEAK_FRAMES, LEAKS, 0.02, .only_nodes = 1198},
             {"malloc;load;main", START_UP, 1});
    const Lh__Timeline *timeline = show_through(&fleet, "keep", 10)->timeline;
    assert_true(timeline->truncated);
    assert_int_equal(timeline->n_means, 2);
    assert_int_equal(timeline->means[0]->nodes, 1198);
    assert_near(timeline->means[0]->bytes_per_hour, LEAK_BYTES_PER_HOUR, 0.03);
    assert_int_equal(timeline->n_nodes, 10);
    for (size_t i = 1; i < 10; i++) {
        assert_int_equal(timeline->nodes[i]->presence,
                         i < 8 ? LH__PRESENCE__GROWING : LH__PRESENCE__CLEAR);
        assert_true(timeline->nodes[i]->bytes_per_hour <= timeline->nodes[i - 1]->bytes_per_hour);
    }
}

TEST(every_breakdown_adds_up_to_the_live_bytes)
{
    for (int seed = 1; seed <= test_rounds(10, 200); seed++) {
        AUTO_FLEET(fleet);
        struct world world = afternoon_of(8);
        world.life_s = seed % 2 ? 20000 : 0;
        world.no_cohorts = seed % 5 == 0;
        world.skew_s = 60;
        SIMULATE(&fleet, seed, world, {LEAK_FRAMES, LEAKS, 0.02});
        const Lh__ShowReply *reply = show_through(&fleet, "keep", 0);
        int64_t by_age = reply->unknown_age_bytes, by_size = 0, by_node = 0;
        for (size_t i = 0; i < reply->n_ages; i++)
            by_age += reply->ages[i]->live_bytes;
        for (size_t i = 0; i < reply->n_sizes; i++)
            by_size += reply->sizes[i]->live_bytes;
        for (size_t i = 0; i < reply->timeline->n_nodes; i++)
            by_node += reply->timeline->nodes[i]->live_bytes;
        assert_near(by_age, reply->finding->live_bytes, 1e-6);
        assert_int_equal(by_size, reply->finding->live_bytes);
        assert_int_equal(by_node, reply->finding->live_bytes);
        assert_int_equal(reply->callers[0]->live_bytes, reply->finding->live_bytes);
        assert_int_equal(reply->n_ages == 0, world.no_cohorts);
    }
}

TEST(leak_has_every_age_and_a_queue_and_start_up_one_end_each)
{
    AUTO_FLEET(fleet);
    struct world world = afternoon_of(20);
    world.youngest_s = world.oldest_s;
    SIMULATE(&fleet, 1, world, {LEAK_FRAMES, LEAKS, 0.02}, {"malloc;load;main", START_UP, 500},
             {"malloc;enqueue;main", QUEUE, 500, 600});
    const Lh__ShowReply *leak = show_through(&fleet, "keep", 0);
    assert_int_equal(leak->n_ages, 8);
    for (size_t i = 0; i < leak->n_ages; i++)
        assert_near(leak->ages[i]->live_bytes, 20 * LEAK_BYTES_PER_HOUR, 0.1);
    const Lh__ShowReply *queue = show_through(&fleet, "enqueue", 0);
    assert_int_equal(queue->ages[0]->live_bytes, queue->finding->live_bytes);
    const Lh__ShowReply *load = show_through(&fleet, "load", 0);
    assert_int_equal(load->ages[7]->live_bytes, load->finding->live_bytes);
}

TEST(one_snapshot_is_drawn_by_births)
{
    AUTO_FLEET(fleet);
    struct world world = {.nodes = 10, .snapshots = 1, .youngest_s = 36000, .oldest_s = 36000};
    SIMULATE(&fleet, 1, world, {LEAK_FRAMES, LEAKS, 0.02});
    const Lh__Timeline *timeline = show_through(&fleet, "keep", 0)->timeline;
    assert_int_equal(timeline->basis, LH__TIMELINE__BASIS__BIRTHS);
    const Lh__NodesGrowth *mean = timeline->means[0];
    assert_int_equal(mean->n_points, timeline->steps);
    assert_near(mean->points[16]->live_bytes, 10 * LEAK_BYTES_PER_HOUR * 16 / 31, 0.1);
}

static void add_life(struct lh_fleet *fleet, const char *version, int64_t from_s,
                     int64_t bytes_per_s)
{
    struct lh_history *process = fixture_process(fleet, "a", from_s);
    process->version = version;
    process->started_unix_ms = process->observed_since_unix_ms += 1000 * from_s;
    for (int64_t age_s = 10; age_s < 3000; age_s += 50)
        if (age_s < 1000 || age_s > 2000 || from_s)
            HOLD(fleet, (double)age_s,
                 {LEAK_FRAMES, 1000 + bytes_per_s * age_s, 1 + bytes_per_s * age_s / 1000});
}

TEST(restarts_versions_and_silences_lie_on_the_axis)
{
    AUTO_FLEET(fleet);
    add_life(&fleet, "1", 0, 0);
    add_life(&fleet, "2", 3000, 1000);
    add_life(&fleet, "2", 6000, 1000);
    const Lh__Timeline *timeline = show_through(&fleet, "keep", 0)->timeline;
    const Lh__NodeGrowth *node = timeline->nodes[0];
    assert_string_equal(node->first_version, "1");
    assert_int_equal(node->n_restarts, 2);
    assert_string_equal(node->restarts[0]->version, "2");
    assert_int_equal(node->restarts[1]->time_unix_ms, EPOCH_UNIX_MS + 6000000);
    assert_near(node->bytes_per_hour, 3600000, 0.05);
    for (size_t i = 0; i < node->n_points; i++) {
        int64_t at_s = (node->points[i]->time_unix_ms - EPOCH_UNIX_MS) / 1000;
        assert_false(at_s > 1200 && at_s < 1800);
        assert_near(node->points[i]->live_bytes, 1000 + (at_s < 3000 ? 0 : at_s % 3000 * 1000),
                    0.02);
    }
    assert_int_equal(timeline->versions[0]->presence, LH__PRESENCE__CLEAR);
    assert_false(timeline->versions[0]->has_live_bytes);
    assert_int_equal(timeline->versions[1]->processes, 2);
}

TEST(callers_callees_and_sizes_have_their_shares)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    for (int64_t i = 1; i <= 40; i++)
        HOLD(&fleet, 100 * (double)i, {"malloc;keep;keep;login;main", 6000000 * i, 60 * i},
             {"calloc;keep;renew;main", 3000000 * i, 3000 * i},
             {"malloc;keep;logout;main", 1000000 * i, 1000 * i});
    const Lh__ShowReply *reply = show_through(&fleet, "keep", 2);
    assert_int_equal(reply->callers_total, 3);
    assert_int_equal(reply->n_callers, 2);
    assert_string_equal(reply->callers[0]->frame->function, "login");
    assert_near(reply->callers[1]->share, 0.3, 1e-9);
    assert_string_equal(reply->callees[0]->frame->function, "malloc");
    assert_near(reply->callees[0]->share, 0.7, 1e-9);
    assert_int_equal(reply->callees[0]->stacks, 2);
    assert_int_equal(reply->n_sizes, 2);
    assert_true(!reply->sizes[0]->large && reply->sizes[1]->large);
    assert_int_equal(reply->sizes[1]->from_bytes, 85000);
    assert_int_equal(reply->sizes[1]->live_count, 2400);
}

TEST(finding_that_was_given_another_id_gets_its_own_evidence)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, afternoon_of(4), {LEAK_FRAMES, LEAKS, 0.02},
             {"malloc;note;audit;main", LEAKS, 0.01});
    Lh__ShowQuery query = LH__SHOW_QUERY__INIT;
    query.id = finding_through(judge(&fleet), "keep")->id;
    struct showing showing = {.arena = test_arena(), .fleet = &fleet, .query = &query};
    assert_ok(show_judge(&showing));
    for (size_t i = 0; i < showing.sightings.count; i++)
        showing.sightings.items[i].finding->id =
            strcmp(showing.sightings.items[i].name, "note") == 0 ? query.id : "other";
    Lh__ShowReply *reply;
    assert_ok(show_finish(&showing, &(lh_known_findings){0}, &reply));
    assert_string_equal(reply->callers[0]->frame->function, "audit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            thousands_of_nodes_are_sampled_from_both_those_that_grow_and_those_that_do_not),
        cmocka_unit_test(every_breakdown_adds_up_to_the_live_bytes),
        cmocka_unit_test(leak_has_every_age_and_a_queue_and_start_up_one_end_each),
        cmocka_unit_test(one_snapshot_is_drawn_by_births),
        cmocka_unit_test(restarts_versions_and_silences_lie_on_the_axis),
        cmocka_unit_test(callers_callees_and_sizes_have_their_shares),
        cmocka_unit_test(finding_that_was_given_another_id_gets_its_own_evidence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
