// The trigger job on a real store, with a fake clock and a stand-in for the hunts.
#include "base/text.h"
#include "server/jobs/triggers/job.h"
#include "server/jobs/triggers/rules.h"
#include "server/store/firings.h"
#include "server/store/outbox.h"
#include "tests/support/postgres.h"

enum { TRIGGER_ID = 7 };

static struct {
    struct job_context context;
    atomic_bool is_stopping;
    int64_t now_unix_ms, hunt_ms;
    uint64_t last_key;
    bool refuses, crashes; // the latter right after a hunt has been stored
    Lh__HuntListReply hunts;
    LH_VECTOR(char *) keys;
} world;

static Lh__Hunt *hunt_for(const Lh__HuntStartQuery *start)
{
    for (size_t i = 0; i < world.keys.count; i++)
        if (lh_text_equal(world.keys.items[i], start->key))
            return world.hunts.hunts[i];
    Lh__Hunt *hunt = lh_pb_new(test_arena(), &lh__hunt__descriptor);
    assert_true(hunt && (hunt->select = lh_pb_new(test_arena(), &lh__selection__descriptor)) &&
                LH_PB_ADD(test_arena(), &world.hunts, hunts, hunt) &&
                LH_PUSH(test_arena(), &world.keys, test_text("%s", start->key)));
    hunt->id = test_text("%zu", world.keys.count);
    hunt->cause = test_text("%s", start->cause);
    hunt->select->service = test_text("%s", start->select->service);
    hunt->until_unix_ms = world.now_unix_ms + world.hunt_ms;
    return hunt;
}

static struct lh_error *answer(LH_UNUSED const void *answerer,
                               LH_UNUSED const struct lh_identity *caller, struct lh_arena *arena,
                               LH_UNUSED const atomic_bool *is_cancelled, const Lh__Query *query,
                               Lh__Answer *reply)
{
    for (size_t i = 0; i < world.hunts.n_hunts; i++)
        world.hunts.hunts[i]->has_ending = world.hunts.hunts[i]->until_unix_ms <= world.now_unix_ms;
    reply->hunt_list = &world.hunts;
    if (query->body_case == LH__QUERY__BODY_HUNT_LIST)
        return NULL;
    if (world.refuses)
        return lh_error_new(LH_LIMIT, "too many hunts are under way");
    LH_TRY_ALLOC(reply->hunt_start = lh_pb_new(arena, &lh__hunt_start_reply__descriptor));
    reply->hunt_start->id = hunt_for(query->hunt_start)->id;
    world.is_stopping = world.crashes;
    return world.crashes ? lh_error_new(LH_UNAVAILABLE, "stopped") : NULL;
}

static void start_world(Lh__Trigger__Action action, int64_t cooldown_ms)
{
    memset(&world, 0, sizeof world);
    world.now_unix_ms = 1700000000 * LH_SECOND_MS;
    world.context =
        (struct job_context){.name = TRIGGER_JOB, .is_stopping = &world.is_stopping, .ask = answer};
    assert_ok(store_open(test_store_location(), &world.context.store));
    Lh__Trigger trigger = LH__TRIGGER__INIT;
    Lh__Selection select = LH__SELECTION__INIT;
    trigger.name = "big";
    trigger.select = &select;
    trigger.action = action;
    trigger.cooldown_ms = cooldown_ms;
    LH_PB_SET(&trigger, id, TRIGGER_ID);
    LH_PB_SET(&trigger, bytes, LH_GIB);
    struct transaction tx;
    assert_ok(store_begin_write(world.context.store, &tx));
    assert_ok(store_add_trigger(&tx, &trigger, &(bool){false}));
    assert_ok(transaction_commit(&tx));
}

static int stop_world(LH_UNUSED void **state)
{
    store_close(world.context.store);
    return 0;
}

/// Each node sends its firing twice.
static void fire(int nodes, char *service, int64_t age_ms, bool has_snapshot)
{
    struct transaction tx;
    assert_ok(store_begin_write(world.context.store, &tx));
    Lh__FiringReport firing = LH__FIRING_REPORT__INIT;
    firing.key = ++world.last_key;
    firing.trigger_id = TRIGGER_ID;
    firing.service = service;
    firing.time_unix_ms = world.now_unix_ms - age_ms;
    firing.has_process = has_snapshot;
    for (int i = 0; i < 2 * nodes; i++)
        assert_ok(store_add_firing(&tx, test_text("node-%d", i / 2), &firing, world.now_unix_ms));
    assert_ok(transaction_commit(&tx));
}

static void step(void)
{
    int64_t next_unix_ms;
    do {
        next_unix_ms = INT64_MAX;
        struct lh_error *err = trigger_job_step(&world.context, world.now_unix_ms, &next_unix_ms);
        assert_int_equal(err != NULL, world.is_stopping);
        lh_error_free(err);
        if (world.is_stopping)
            next_unix_ms = world.now_unix_ms;
        world.is_stopping = world.crashes = false;
    } while (next_unix_ms == world.now_unix_ms);
}

struct outcome {
    stored_firings firings;
    stored_events events;
    int64_t total;
};

static struct outcome outcome(void)
{
    struct outcome found = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    assert_ok(store_begin_read(world.context.store, &tx));
    assert_ok(store_list_firings(&tx, test_arena(), TRIGGER_ID, 100, &found.firings, &found.total));
    assert_ok(store_unrouted_events(&tx, test_arena(), 1000, &found.events));
    return found;
}

TEST(over_weeks_of_crashes_each_wave_of_nodes_makes_one_hunt_and_one_event)
{
    start_world(LH__TRIGGER__ACTION__HUNT, LH_HOUR_MS);
    for (int day = 1; day <= 21; day++) {
        world.now_unix_ms += LH_DAY_MS;
        world.crashes = day % 2;
        fire(3, "shop", 0, false);
        step();
        world.now_unix_ms += 20 * LH_MINUTE_MS;
        fire(2, "shop", 0, false);
        step();
        struct outcome now = outcome();
        assert_int_equal(world.hunts.n_hunts, day);
        assert_int_equal(now.events.count, day);
        assert_int_equal(now.total, 5 * day);
        for (size_t i = 0; i < 5; i++)
            assert_string_equal(now.firings.items[i].shown->hunt_id, test_text("%d", day));
    }
    const Lh__Event *event = outcome().events.items[0];
    assert_string_equal(event->title, "Trigger big fired for shop: private bytes pass 1.0 GiB");
    assert_string_equal(event->next, "leakhound hunt watch 1");
}

TEST(each_service_gets_its_own_hunt_and_a_running_one_is_joined_after_the_cool_down)
{
    start_world(LH__TRIGGER__ACTION__HUNT, LH_HOUR_MS);
    world.hunt_ms = 6 * LH_HOUR_MS;
    fire(1, "shop", 0, false);
    fire(1, "cart", 0, false);
    step();
    world.now_unix_ms += 2 * LH_HOUR_MS;
    fire(1, "cart", 0, false);
    step();
    assert_int_equal(world.hunts.n_hunts, 2);
    assert_string_equal(outcome().firings.items[0].shown->hunt_id, "2");
    assert_int_equal(outcome().events.count, 3);
}

TEST(a_persons_hunt_is_joined_unless_it_looks_elsewhere)
{
    start_world(LH__TRIGGER__ACTION__HUNT, LH_HOUR_MS);
    world.hunt_ms = 6 * LH_HOUR_MS;
    char *services[] = {"shop", "cart"};
    for (size_t i = 0; i < LH_COUNT(services); i++) {
        Lh__Hunt *hunt = hunt_for(&(Lh__HuntStartQuery){
            .key = services[i], .cause = "", .select = &(Lh__Selection){.service = services[i]}});
        hunt->cause = NULL;
        hunt->select->node = i ? "elsewhere" : NULL;
    }
    fire(1, "shop", 0, false);
    step();
    assert_string_equal(outcome().events.items[0]->next, "leakhound hunt watch 1");
    fire(1, "cart", 0, false);
    step();
    assert_int_equal(world.hunts.n_hunts, 3);
}

TEST(a_stale_or_refused_firing_says_so_and_the_next_one_gets_the_hunt)
{
    start_world(LH__TRIGGER__ACTION__HUNT, LH_DAY_MS);
    fire(1, "shop", 5 * LH_HOUR_MS, false);
    step();
    assert_contains(outcome().firings.items[0].shown->notes[0], "No hunt: the firing was 5 h old");
    world.refuses = true;
    fire(1, "shop", 1, false);
    step();
    assert_string_equal(outcome().firings.items[0].shown->notes[0],
                        "No hunt: too many hunts are under way.");
    assert_int_equal(outcome().events.count, 1);
    world.refuses = false;
    fire(2, "shop", 0, false);
    step();
    assert_int_equal(world.hunts.n_hunts, 1);
    assert_int_equal(outcome().events.count, 2);
}

TEST(a_snapshot_is_waited_for_and_then_said_to_be_lost)
{
    start_world(LH__TRIGGER__ACTION__SNAPSHOT, LH_HOUR_MS);
    fire(1, "shop", 0, true);
    step();
    assert_true(outcome().firings.items[0].shown->pending);
    world.now_unix_ms += TRIGGER_SNAPSHOT_PATIENCE_MS;
    step();
    assert_contains(outcome().firings.items[0].shown->notes[0], "No snapshot");
    assert_int_equal(outcome().events.count, 1);
    assert_int_equal(world.hunts.n_hunts, 0);
}

TEST(a_large_fleet_is_kept_within_bounds_and_still_told_once)
{
    start_world(LH__TRIGGER__ACTION__SNAPSHOT, LH_HOUR_MS);
    fire(1, "shop", LH_MINUTE_MS, false);
    fire(STORE_MOST_FIRINGS + 50, "shop", 0, false);
    step();
    assert_int_equal(outcome().total, STORE_MOST_FIRINGS + 1);
    assert_int_equal(outcome().events.count, 1);
}

#define IN_WORLD(test) cmocka_unit_test_teardown(test, stop_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_WORLD(over_weeks_of_crashes_each_wave_of_nodes_makes_one_hunt_and_one_event),
        IN_WORLD(each_service_gets_its_own_hunt_and_a_running_one_is_joined_after_the_cool_down),
        IN_WORLD(a_persons_hunt_is_joined_unless_it_looks_elsewhere),
        IN_WORLD(a_stale_or_refused_firing_says_so_and_the_next_one_gets_the_hunt),
        IN_WORLD(a_snapshot_is_waited_for_and_then_said_to_be_lost),
        IN_WORLD(a_large_fleet_is_kept_within_bounds_and_still_told_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
