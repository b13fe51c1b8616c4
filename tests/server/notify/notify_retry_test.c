#include "base/hash.h"
#include "server/jobs/notify/retry.h"
#include "tests/support/check.h"

#define START_MS INT64_C(1700000000000)
#define WEEK_MS (7 * LH_DAY_MS)

enum { MOST_EVENTS = 8192 };

/// One receiver and its queue, under a fake clock. Events are numbered as they come.
struct world {
    Lh__ReceiverState state;
    bool keeps_alerts;
    int64_t now_ms, queued_ms[MOST_EVENTS], arrivals[MOST_EVENTS];
    size_t first, count, last_arrived;
    struct attempt answer;
    bool is_indigestible[MOST_EVENTS]; // gets a 500, whatever `answer` is
    int crash_one_in;                  // between the answer and its being recorded
    uint64_t seed;
    int64_t requests, refreshes, last_request_ms, shortest_gap_ms, longest_gap_ms;
};

static struct world *world_new(int status)
{
    struct world *world = LH_NEW(test_arena(), struct world, 1);
    assert_non_null(world);
    lh__receiver_state__init(&world->state);
    world->now_ms = START_MS;
    world->answer = (struct attempt){.status = status, .error = "no"};
    world->shortest_gap_ms = INT64_MAX;
    return world;
}

static uint64_t draw(struct world *world)
{
    return lh_hash_mix(++world->seed);
}

static void enqueue(struct world *world)
{
    assert_true(world->count < MOST_EVENTS);
    world->queued_ms[world->count++] = world->now_ms;
}

static void count_request(struct world *world)
{
    if (world->requests++) {
        int64_t gap_ms = world->now_ms - world->last_request_ms;
        world->shortest_gap_ms = LH_MIN(world->shortest_gap_ms, gap_ms);
        world->longest_gap_ms = LH_MAX(world->longest_gap_ms, gap_ms);
    }
    world->last_request_ms = world->now_ms;
}

static void send_one(struct world *world)
{
    static const struct attempt choked = {.status = 500, .error = "no"};
    count_request(world);
    int64_t pending = (int64_t)(world->count - world->first);
    int64_t place = retry_place(&world->state, pending, world->now_ms);
    size_t event = world->first + (size_t)place;
    const struct attempt *answer = world->is_indigestible[event] ? &choked : &world->answer;
    if (attempt_succeeded(answer)) {
        assert_true(event >= world->last_arrived);
        world->arrivals[world->last_arrived = event]++;
    }
    if (world->crash_one_in && draw(world) % (uint64_t)world->crash_one_in == 0)
        return;
    world->first += (size_t)retry_record_send(&world->state, answer, place, pending, world->now_ms,
                                              draw(world));
}

static void pass(struct world *world, int64_t span_ms)
{
    for (int64_t end_ms = world->now_ms + span_ms; world->now_ms < end_ms;) {
        struct backlog backlog = {(int64_t)(world->count - world->first),
                                  world->queued_ms[world->first], world->keeps_alerts};
        int64_t until_ms;
        switch (retry_decide(&world->state, backlog, world->now_ms, &until_ms)) {
        case RETRY_WAIT:
            assert_true(until_ms > world->now_ms);
            world->now_ms = LH_MIN(until_ms, end_ms);
            break;
        case RETRY_SEND:
            send_one(world);
            break;
        case RETRY_DROP_FIRST:
            world->first++;
            retry_record_drop(&world->state, world->now_ms);
            break;
        case RETRY_REFRESH_ALERTS:
            count_request(world);
            world->refreshes++;
            retry_record_refresh(&world->state, &world->answer, world->now_ms, draw(world));
        }
    }
}

TEST(weeks_of_outages_and_crashes_lose_nothing_and_keep_the_order)
{
    static const int statuses[] = {200, 204, 0, 500, 503, 429, 408};
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct world *world = world_new(200);
        world->seed = seed << 32;
        world->crash_one_in = 10;
        for (int64_t hour = 0; hour < 6 * WEEK_MS / LH_HOUR_MS; hour++) {
            if (hour % 6 == 0)
                world->answer.status = hour % 48 ? statuses[draw(world) % LH_COUNT(statuses)] : 200;
            for (uint64_t more = draw(world) % 4; more; more--)
                enqueue(world);
            pass(world, LH_HOUR_MS);
        }
        world->answer.status = 200;
        pass(world, RETRY_LONGEST_MS + 1);
        assert_int_equal(world->state.given_up, 0);
        assert_int_equal(world->state.delivered, world->count);
        for (size_t i = 0; i < world->count; i++)
            assert_true(world->arrivals[i] >= 1);
    }
}

TEST(dead_receiver_is_tried_gently_and_keeps_only_three_days)
{
    struct world *world = world_new(0);
    for (int64_t hour = 0; hour < 4 * WEEK_MS / LH_HOUR_MS; hour++) {
        enqueue(world);
        pass(world, LH_HOUR_MS);
    }
    assert_in_range(world->count - world->first, 72, 73);
    assert_int_equal(world->state.given_up, world->first);
    assert_in_range(world->shortest_gap_ms, RETRY_FIRST_MS / 2, RETRY_FIRST_MS);
    assert_in_range(world->longest_gap_ms, RETRY_LONGEST_MS * 9 / 10, RETRY_LONGEST_MS);
    // The mean wait is three quarters of the longest.
    int64_t expected = 4 * WEEK_MS / (RETRY_LONGEST_MS * 3 / 4);
    assert_in_range(world->requests, expected * 95 / 100, expected * 105 / 100);
    assert_int_equal(retry_health(&world->state), LH__RECEIVER__HEALTH__FAILING);
}

TEST(events_that_the_receiver_fails_on_do_not_block_the_rest)
{
    for (size_t bad = 1; bad <= RETRY_MOST_PASSED_OVER; bad++) {
        struct world *world = world_new(200);
        for (size_t i = 0; i < 10; i++) {
            world->is_indigestible[i] = i < bad;
            enqueue(world);
        }
        pass(world, 20 * LH_MINUTE_MS);
        assert_int_equal(world->first, 0);
        pass(world, 30 * LH_MINUTE_MS);
        assert_int_equal(world->state.given_up, bad);
        assert_int_equal(world->state.delivered, 10 - bad);
        assert_int_equal(world->arrivals[bad], 1);
    }
}

TEST(flood_keeps_the_newest)
{
    struct world *world = world_new(503);
    for (int i = 0; i < RETRY_MAX_PENDING + 250; i++)
        enqueue(world);
    pass(world, 1);
    assert_int_equal(world->state.given_up, 250);
    world->answer.status = 200;
    pass(world, LH_MINUTE_MS);
    assert_int_equal(world->arrivals[249], 0);
    assert_int_equal(world->arrivals[250], 1);
    assert_int_equal(world->state.delivered, RETRY_MAX_PENDING);
}

TEST(what_waited_while_the_server_was_away_is_still_tried)
{
    struct world *world = world_new(503);
    enqueue(world);
    pass(world, LH_MINUTE_MS);
    world->now_ms += 2 * WEEK_MS;
    world->answer.status = 200;
    pass(world, 1);
    assert_int_equal(world->state.delivered, 1);
}

TEST(only_a_status_that_would_not_change_is_final)
{
    static const int final[] = {301, 302, 307, 400, 401, 403, 404, 410, 413, 422, 501};
    static const int passing[] = {0, 408, 425, 429, 500, 502, 503, 504};
    for (size_t i = 0; i < LH_COUNT(final) + LH_COUNT(passing); i++) {
        bool is_final = i < LH_COUNT(final);
        struct world *world = world_new(is_final ? final[i] : passing[i - LH_COUNT(final)]);
        enqueue(world);
        pass(world, LH_HOUR_MS);
        assert_int_equal(world->state.given_up, is_final);
        assert_int_equal(world->requests == 1, is_final);
    }
}

TEST(brief_misconfiguration_does_not_cost_the_whole_queue)
{
    struct world *world = world_new(404);
    for (int i = 0; i < 100; i++)
        enqueue(world);
    pass(world, LH_MINUTE_MS);
    assert_in_range(world->state.given_up, 5, 6);
}

TEST(retry_after_is_honoured_within_reason)
{
    const int64_t asked_ms[] = {LH_HOUR_MS, 50 * WEEK_MS};
    for (size_t i = 0; i < LH_COUNT(asked_ms); i++) {
        struct world *world = world_new(429);
        world->answer.retry_after_ms = asked_ms[i];
        enqueue(world);
        pass(world, LH_DAY_MS);
        assert_int_equal(world->shortest_gap_ms, i ? RETRY_LONGEST_ASKED_MS : LH_HOUR_MS);
        assert_int_equal(world->longest_gap_ms, world->shortest_gap_ms);
    }
}

TEST(clock_that_steps_back_does_not_stop_delivery)
{
    struct world *world = world_new(503);
    world->keeps_alerts = true;
    enqueue(world);
    pass(world, LH_HOUR_MS);
    world->now_ms -= WEEK_MS;
    world->answer.status = 200;
    pass(world, 1);
    assert_int_equal(world->state.delivered, 1);
    world->now_ms -= WEEK_MS;
    pass(world, 1);
    assert_int_equal(world->refreshes, 2);
}

TEST(alerts_are_refreshed_each_minute_but_never_ahead_of_the_queue)
{
    struct world *world = world_new(200);
    world->keeps_alerts = true;
    pass(world, 2 * WEEK_MS);
    assert_int_equal(world->refreshes, 2 * WEEK_MS / LH_MINUTE_MS);
    world->answer.status = 503;
    enqueue(world);
    pass(world, LH_DAY_MS);
    assert_int_equal(world->refreshes, 2 * WEEK_MS / LH_MINUTE_MS);
}

TEST(test_that_gets_through_ends_the_wait_and_one_that_fails_leaves_it)
{
    struct world *world = world_new(503);
    enqueue(world);
    pass(world, LH_HOUR_MS);
    Lh__ReceiverState before = world->state;
    retry_record_test(&world->state, &world->answer, world->now_ms);
    assert_int_equal(world->state.failures, before.failures);
    assert_int_equal(world->state.retry_unix_ms, before.retry_unix_ms);
    world->answer.status = 200;
    retry_record_test(&world->state, &world->answer, world->now_ms);
    pass(world, 1);
    assert_int_equal(world->state.delivered, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weeks_of_outages_and_crashes_lose_nothing_and_keep_the_order),
        cmocka_unit_test(dead_receiver_is_tried_gently_and_keeps_only_three_days),
        cmocka_unit_test(events_that_the_receiver_fails_on_do_not_block_the_rest),
        cmocka_unit_test(flood_keeps_the_newest),
        cmocka_unit_test(what_waited_while_the_server_was_away_is_still_tried),
        cmocka_unit_test(only_a_status_that_would_not_change_is_final),
        cmocka_unit_test(brief_misconfiguration_does_not_cost_the_whole_queue),
        cmocka_unit_test(retry_after_is_honoured_within_reason),
        cmocka_unit_test(clock_that_steps_back_does_not_stop_delivery),
        cmocka_unit_test(alerts_are_refreshed_each_minute_but_never_ahead_of_the_queue),
        cmocka_unit_test(test_that_gets_through_ends_the_wait_and_one_that_fails_leaves_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
