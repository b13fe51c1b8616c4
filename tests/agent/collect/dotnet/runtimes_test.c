// The open traces of counters, with a mock runtime and a fake clock.
#include <math.h>
#include <unistd.h>

#include "agent/collect/counters/runtimes.h"
#include "agent/collect/dotnet/figures.h"
#include "base/file.h"
#include "tests/agent/collect/dotnet/mock_runtime.h"

static struct mock_runtime mock;
static struct runtimes runtimes;
static struct runtime *runtime;
static struct lh_buffer out;
static struct lh_bytes command;
static size_t sent_bytes;
static int connection;
static int64_t now_ms;

static void flush(void)
{
    assert_ok(
        lh_write_all(connection, (struct lh_bytes){out.data + sent_bytes, out.len - sent_bytes}));
    sent_bytes = out.len;
    runtimes_work(&runtimes, now_ms);
}

static void accept_trace(void)
{
    lh_close(&connection);
    assert_true((connection = mock_accept(&mock, &command)) >= 0);
    assert_ok(lh_write_all(connection, mock_reply(0, 1)));
    lh_buffer_truncate(&out, sent_bytes = 0);
    stream_begin(&out, 4);
    stream_describe(&out, 1, FIGURES_PROVIDER, 3, "EventCounters");
    flush();
}

static int set_up(LH_UNUSED void **state)
{
    mock = mock_runtime_start();
    runtimes = (struct runtimes){0};
    connection = -1;
    now_ms = LH_HOUR_MS;
    assert_ok(runtimes_switch_on(&runtimes, LH_MINUTE_MS));
    assert_non_null(runtime = runtime_create(&runtimes, mock.process, now_ms));
    accept_trace();
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    runtime_destroy(runtime);
    assert_true(connection < 0 || mock_is_hung_up(connection));
    lh_close(&connection);
    runtimes_deinit(&runtimes);
    lh_buffer_deinit(&out);
    mock_runtime_stop(&mock);
    return 0;
}

static void put_counter(const char *name, double value)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer payload = {0};
    stream_put_text(&payload, name);
    stream_put_text(&payload, "Its title");
    if (strstr(name, "count"))
        stream_put_text(&payload, "00:01:00");
    STREAM_PUT(&payload, double, value);
    stream_events(&out, &(struct stream_event){.kind = 1, .payload = lh_buffer_bytes(&payload)}, 1);
}

/// Each generation had `collected_bytes` at the last collection.
static void send_round(double heap_mb, double collected_bytes, double collections)
{
    put_counter("cpu-usage", NAN);
    put_counter("gc-heap-size", heap_mb);
    for (int generation = 0; generation < 3; generation++) {
        put_counter(test_text("gen-%d-gc-count", generation), collections);
        put_counter(test_text("gen-%d-size", generation), collected_bytes);
    }
    put_counter("gc-committed", collected_bytes / 1e5);
    put_counter("loh-size", 2 * collected_bytes);
    put_counter("poh-size", 3 * collected_bytes);
    flush();
}

static int64_t sampled(enum lh_counter counter)
{
    struct lh_sample sample = {0};
    runtime_sample(runtime, now_ms, &sample);
    return lh_sample_get(&sample, counter);
}

static void pass_time_until_due(void)
{
    now_ms = LH_MAX(now_ms, runtimes_due_ms(&runtimes));
    runtimes_work(&runtimes, now_ms);
}

TEST(period_is_never_shortened_and_heap_graphs_are_left_alone)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer wanted = {0};
    STREAM_PUT(&wanted, uint32_t, 1); // the only provider
    STREAM_PUT(&wanted, uint64_t, 0);
    STREAM_PUT(&wanted, uint32_t, 4);
    for (const char *const *text = WORDS("System.Runtime", "EventCounterIntervalSec=10"); *text;
         text++) {
        STREAM_PUT(&wanted, uint32_t, (uint32_t)strlen(*text) + 1);
        stream_put_text(&wanted, *text);
    }
    assert_memory_equal(command.data + command.len - wanted.len, wanted.data, wanted.len);
    runtimes_ask_fresh(&runtimes, 0, now_ms);
    runtimes_work(&runtimes, now_ms);
    assert_int_equal(mock_accept(&mock, NULL), -1);
}

TEST(figures_of_the_last_collection_are_kept_apart_and_absent_before_the_first)
{
    assert_int_equal(sampled(LH_COUNTER_MANAGED_HEAP), -1);
    send_round(1.5, 0, 0);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_HEAP), 1500000);
    assert_int_equal(sampled(LH_COUNTER_GEN2_COLLECTIONS), 0);
    for (enum lh_counter stale = LH_COUNTER_MANAGED_AT_GC; stale <= LH_COUNTER_MANAGED_COMMITTED;
         stale++)
        assert_int_equal(sampled(stale), -1);
    send_round(100, 1000, 2);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_HEAP), 100000000);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_AT_GC), 8000);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_GEN1), 1000);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_LARGE), 2000);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_PINNED), 3000);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_COMMITTED), 10000);
}

TEST(half_a_round_is_not_sampled_and_collections_add_up_over_quick_rounds)
{
    send_round(1, 1000, 2);
    send_round(2, 1000, 3);
    put_counter("gc-heap-size", 9);
    flush();
    assert_int_equal(sampled(LH_COUNTER_MANAGED_HEAP), 2000000);
    assert_int_equal(sampled(LH_COUNTER_GEN0_COLLECTIONS), 5);
}

TEST(only_a_heap_that_moved_is_news)
{
    assert_false(runtime_has_news(runtime));
    send_round(50, 0, 0);
    assert_true(runtime_has_news(runtime));
    sampled(LH_COUNTER_MANAGED_HEAP);
    send_round(50.1, 0, 0);
    assert_false(runtime_has_news(runtime));
    send_round(10, 0, 0);
    assert_true(runtime_has_news(runtime));
}

TEST(fresh_round_is_awaited_but_not_for_ever)
{
    sampled(LH_COUNTER_MANAGED_HEAP);
    runtimes_ask_fresh(&runtimes, now_ms + 1, now_ms + 1);
    assert_false(runtimes_owe_fresh(&runtimes));
    runtimes_ask_fresh(&runtimes, now_ms, now_ms);
    assert_true(runtimes_owe_fresh(&runtimes));
    send_round(1, 0, 0);
    assert_false(runtimes_owe_fresh(&runtimes));
    runtimes_ask_fresh(&runtimes, now_ms, now_ms);
    pass_time_until_due();
    assert_false(runtimes_owe_fresh(&runtimes));
    assert_null(runtime_reason(runtime));
}

TEST(broken_trace_is_reopened_ever_more_slowly_and_leaves_no_old_figures)
{
    for (int64_t wait_ms = LH_SECOND_MS; wait_ms < LH_HOUR_MS; wait_ms *= 2) {
        send_round(1, 0, 0);
        assert_null(runtime_reason(runtime));
        lh_close(&connection);
        runtimes_work(&runtimes, now_ms);
        assert_contains(runtime_reason(runtime), "closed the connection");
        assert_int_equal(sampled(LH_COUNTER_MANAGED_HEAP), -1);
        now_ms += LH_MIN(wait_ms, 5 * LH_MINUTE_MS);
        runtimes_work(&runtimes, now_ms - 1);
        assert_int_equal(mock_accept(&mock, NULL), -1);
        runtimes_work(&runtimes, now_ms);
        accept_trace();
    }
}

TEST(silent_trace_is_closed)
{
    send_round(1, 0, 0);
    runtimes_work(&runtimes, now_ms + LH_MINUTE_MS);
    assert_contains(runtime_reason(runtime), "its runtime sends none");
    assert_true(mock_is_hung_up(connection));
}

TEST(unsound_value_closes_the_trace)
{
    put_counter("gc-heap-size", NAN);
    flush();
    assert_contains(runtime_reason(runtime), "gc-heap-size has no sound value");
    assert_true(mock_is_hung_up(connection));
}

TEST(negative_heap_is_passed_over_and_the_trace_stays)
{
    send_round(-1, 0, 0);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_HEAP), -1);
    send_round(5, 0, 0);
    send_round(-0.25, 0, 0);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_HEAP), 5000000);
    send_round(6, 0, 0);
    assert_int_equal(sampled(LH_COUNTER_MANAGED_HEAP), 6000000);
    assert_null(runtime_reason(runtime));
}

TEST(flood_closes_the_trace)
{
    for (int i = 0; i < 5000 && !runtime_reason(runtime); i++)
        send_round(1, 0, 0);
    assert_contains(runtime_reason(runtime), "too often");
    assert_true(mock_is_hung_up(connection));
}

TEST(process_that_ended_is_not_tried_again)
{
    child_wait(&mock.child);
    lh_close(&connection);
    pass_time_until_due();
    runtimes_work(&runtimes, now_ms += LH_HOUR_MS);
    assert_null(runtime_reason(runtime));
    assert_int_equal(runtimes_due_ms(&runtimes), INT64_MAX);
}

TEST(traces_beyond_the_limit_wait_for_a_place)
{
    struct runtime *others[RUNTIMES_MOST_TRACES], **last = &others[LH_COUNT(others) - 1];
    for (size_t i = 0; i < LH_COUNT(others); i++)
        assert_non_null(others[i] = runtime_create(&runtimes, mock.process, now_ms));
    assert_null(runtime_reason(last[-1]));
    assert_contains(runtime_reason(*last), "already reads those of 128 processes");
    for (size_t i = 0; i < LH_COUNT(others) - 1; i++)
        runtime_destroy(others[i]);
    runtimes_work(&runtimes, now_ms + LH_SECOND_MS);
    assert_int_equal(runtimes.open_traces, 2);
    runtime_destroy(*last);
}

#define MOCK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    mock_runtime_main(argc, argv);
    const struct CMUnitTest tests[] = {
        MOCK_TEST(period_is_never_shortened_and_heap_graphs_are_left_alone),
        MOCK_TEST(figures_of_the_last_collection_are_kept_apart_and_absent_before_the_first),
        MOCK_TEST(half_a_round_is_not_sampled_and_collections_add_up_over_quick_rounds),
        MOCK_TEST(only_a_heap_that_moved_is_news),
        MOCK_TEST(fresh_round_is_awaited_but_not_for_ever),
        MOCK_TEST(broken_trace_is_reopened_ever_more_slowly_and_leaves_no_old_figures),
        MOCK_TEST(silent_trace_is_closed),
        MOCK_TEST(unsound_value_closes_the_trace),
        MOCK_TEST(negative_heap_is_passed_over_and_the_trace_stays),
        MOCK_TEST(flood_closes_the_trace),
        MOCK_TEST(process_that_ended_is_not_tried_again),
        MOCK_TEST(traces_beyond_the_limit_wait_for_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
