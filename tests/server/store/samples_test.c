// Samples of counters, whether they wait in bundles or are filed.
#include "server/ingest/report.h"
#include "server/store/collection.h"
#include "server/store/counters/filing.h"
#include "server/store/counters/samples.h"
#include "server/store/counters/sampling.h"
#include "server/store/database/database.h"
#include "server/store/history.h"
#include "server/store/nodes.h"
#include "server/store/restore.h"
#include "server/store/unprobed.h"
#include "tests/base/capture.h"
#include "tests/server/site.h"

enum { KEY = 5, OTHER_KEY = 6 };

#define EVER ((struct time_range){0, INT64_MAX})

static struct store *store;
static struct transaction tx;
static bool is_server_busy;
static struct directories directories;

static void begin_at(const char *location)
{
    assert_ok(store_open(location, &store));
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_add_node(&tx, "node", &(bool){false}));
}

static int set_up(LH_UNUSED void **state)
{
    begin_at(test_store_location());
    return 0;
}

static int set_up_busy(void **state)
{
    is_server_busy = true;
    return set_up(state);
}

static int tear_down(LH_UNUSED void **state)
{
    is_server_busy = false;
    directories_deinit(&directories);
    transaction_end(&tx);
    store_close(store);
    return 0;
}

static Lh__Ack ingest(Lh__Report *report)
{
    struct checked_report checked;
    Lh__Ack ack = LH__ACK__INIT;
    assert_ok(report_check(test_arena(), "node", report, &checked));
    checked.directories = is_server_busy ? &directories : NULL;
    assert_ok(report_store(&tx, test_arena(), &checked, 1, &ack));
    return ack;
}

static int64_t id_of(uint64_t key)
{
    struct process_tail tail;
    assert_ok(store_find_tail(&tx, "node", key, &tail));
    return tail.id;
}

static int64_t describe(uint64_t key, const char *service)
{
    Lh__Report *report = report_new();
    Lh__ProcessReport *process = report_add_process(report, key, (int64_t)key, service);
    LH_PB_SET(process, gap, LH__GAP__NO_PROBE);
    ingest(report);
    return id_of(key);
}

static void send_size(uint64_t key, int64_t time_unix_ms, int64_t private_bytes)
{
    Lh__Report *report = report_new();
    report_add_size(report, key, time_unix_ms, private_bytes);
    assert_int_equal(ingest(report).n_restart_processes, 0);
}

static int64_t number_of(const char *sql)
{
    int64_t number = 0;
    assert_ok(database_number(tx.database, sql, NULL, &number));
    return number;
}

/// As "TIME=SIZE " for each.
static const char *text_of(struct lh_counters counters)
{
    const char *text = "";
    for (size_t i = 0; counters.series.count && i < counters.series.items[0].points.count; i++) {
        struct lh_point point = counters.series.items[0].points.items[i];
        text = test_text("%s%lld=%.0f ", text, (long long)point.time_unix_ms, point.value);
    }
    return text;
}

static const char *loaded(int64_t process, struct time_range range, int64_t most)
{
    struct lh_counters counters = {0};
    assert_ok(store_load_samples(&tx, (struct sample_owner){process, NULL}, range, most,
                                 test_arena(), &counters));
    return text_of(counters);
}

static int64_t last_time(int64_t process, struct time_range range)
{
    int64_t time_unix_ms;
    assert_ok(
        store_find_last_sample(&tx, (struct sample_owner){process, NULL}, range, &time_unix_ms));
    return time_unix_ms;
}

static void compare_twins(int64_t waits, int64_t filed, int64_t until_unix_ms)
{
    static const int64_t mosts[] = {1, 2, 3, 9, 30, 1000};
    const int64_t edges[] = {0, until_unix_ms / 2, until_unix_ms - 95, until_unix_ms - 30,
                             until_unix_ms};
    for (size_t first = 0; first < LH_COUNT(edges); first++) {
        for (size_t last = first; last < LH_COUNT(edges); last++) {
            struct time_range range = {edges[first], edges[last]};
            assert_int_equal(last_time(waits, range), last_time(filed, range));
            for (size_t i = 0; i < LH_COUNT(mosts); i++)
                assert_string_equal(loaded(waits, range, mosts[i]), loaded(filed, range, mosts[i]));
        }
    }
}

TEST(samples_that_wait_are_read_as_if_they_were_filed)
{
    enum { REPORTS = 3 * BUNDLE_PLACES / 2, BUSY_KEY = 7 };
    int64_t waits = describe(KEY, "shop"), filed = describe(OTHER_KEY, "shop");
    describe(BUSY_KEY, "shop");
    for (int64_t step = 1; step <= REPORTS; step++) {
        Lh__Report *report = report_new();
        struct lh_sample sample = {0};
        lh_sample_add(&sample, LH_COUNTER_PRIVATE, step);
        if (step % 7 == 0)
            lh_sample_add(&sample, LH_COUNTER_IN_ANONYMOUS, step);
        for (int64_t i = 0; i < step % 3; i++) {
            report_add_sample(report, KEY, 10 * step + i, &sample);
            struct stored_sample twin = {
                .process = filed, .time_unix_ms = 10 * step + i, .is_in_depth = step % 7 == 0};
            assert_ok(lh_sample_pack(test_arena(), &sample, &twin.body));
            assert_ok(store_append_filed(
                &tx, &(struct samples_to_file){{filed, NULL}, "shop", &twin, 1}));
        }
        report_add_size(report, BUSY_KEY, 10 * step, 1);
        ingest(report);
        if (step % (REPORTS / 3) == 0)
            compare_twins(waits, filed, 10 * step);
    }
    assert_in_range(number_of("SELECT count(*) FROM bundle"), 1, REPORTS - BUNDLE_PLACES + 1);
    assert_ok(store_file_waiting(&tx, waits));
    assert_int_equal(number_of("SELECT count(*) FROM bundle"), 0);
    assert_int_equal(number_of("SELECT sum(samples) FROM sample"), 3 * REPORTS);
    compare_twins(waits, filed, 10L * REPORTS);
}

TEST(sample_is_stored_once_in_any_order_and_under_any_service)
{
    const int64_t times[] = {2000, 2000, 3000, 1000, 3000, 1000, 2000, 4000};
    for (size_t i = 0; i < LH_COUNT(times); i++) {
        describe(KEY, test_text("shop%zu", i));
        Lh__Report *report = report_new();
        report_add_size(report, KEY, times[i], (int64_t)i);
        report_add_size(report, KEY, times[i], 99);
        ingest(report);
    }
    assert_string_equal(loaded(id_of(KEY), EVER, 10), "1000=3 2000=0 3000=2 4000=7 ");
}

TEST(sizes_are_current_while_their_samples_wait)
{
    describe(KEY, "shop");
    describe(OTHER_KEY, "shop");
    send_size(KEY, 1000, 20);
    send_size(OTHER_KEY, 1000, 10);
    send_size(OTHER_KEY, 2000, 21);
    assert_int_equal(number_of("SELECT count(*) FROM bundle"), 1);
    stored_processes list = {0};
    struct unprobed_wish wish = {&(Lh__Selection)LH__SELECTION__INIT, true, 1};
    assert_ok(store_list_unprobed(&tx, test_arena(), wish, &list, &(int64_t){0}));
    assert_int_equal(list.items[0].shown.pid, OTHER_KEY);
    assert_int_equal(list.items[0].shown.private_bytes, 21);
}

static void send_node_and_peak(int64_t step, int64_t peak_bytes)
{
    Lh__Report *report = report_new();
    struct lh_sample process = {0}, node = {0};
    lh_sample_add(&process, LH_COUNTER_PRIVATE, step);
    lh_sample_add(&process, LH_COUNTER_PEAK, peak_bytes);
    lh_sample_add(&node, LH_COUNTER_NODE_AVAILABLE, step);
    report_add_sample(report, KEY, 100 * step, &process);
    report_add_sample(report, 0, 100 * step, &node);
    ingest(report);
}

TEST(busy_server_posts_late_and_answers_as_if_it_had_not)
{
    int64_t process = describe(KEY, "shop"), idle = describe(OTHER_KEY, "shop");
    const struct sample_owner node = {0, "node"};
    const char *all = "";
    for (int64_t step = 1; step <= MOST_UNPOSTED + 2; step++) {
        send_node_and_peak(step, step == 2 ? 900 : 50);
        assert_ok(store_file_waiting(&tx, idle));
        int64_t posted = step < MOST_UNPOSTED ? 0 : MOST_UNPOSTED;
        assert_int_equal(number_of("SELECT sum(samples) FROM node_sample"), posted);
        assert_int_equal(number_of("SELECT max(private_bytes) FROM gauge"), posted);

        stored_processes list = {0};
        assert_ok(store_get_process(&tx, test_arena(), process, &list));
        assert_ok(store_refresh_sizes(&tx, &list));
        assert_int_equal(list.items[0].shown.private_bytes, step);
        assert_int_equal(list.items[0].shown.peak_bytes, step < 2 ? 50 : 900);
        assert_int_equal(last_time(process, EVER), 100 * step);
        assert_int_equal(last_time(idle, EVER), 0);

        struct lh_counters counters = {0};
        all = test_text("%s%d00=%d ", all, (int)step, (int)step);
        assert_ok(store_load_samples(&tx, node, EVER, 99, test_arena(), &counters));
        assert_string_equal(text_of(counters), all);
    }
    send_node_and_peak(MOST_UNPOSTED + 2, 50);
    assert_int_equal(number_of("SELECT sum(samples) FROM node_sample"), MOST_UNPOSTED + 2);
    assert_string_equal(loaded(process, EVER, 99), all);
}

TEST(report_of_a_retired_node_is_stored_once_when_it_is_resent_after_a_hello)
{
    assert_ok(database_run(tx.database, "DELETE FROM node", NULL));
    int64_t process = describe(KEY, "shop");
    for (int sent = 0; sent < 2; sent++) {
        send_node_and_peak(1, 50);
        send_node_and_peak(2, 50);
        assert_ok(store_greet_node(&tx, "node", &(Lh__Hello)LH__HELLO__INIT, 1));
    }
    assert_ok(store_file_waiting(&tx, process));
    assert_int_equal(number_of("SELECT sum(samples) FROM node_sample"), 2);
    assert_string_equal(loaded(process, EVER, 9), "100=1 200=2 ");
}

static const char *beside_snapshots(int64_t process, int64_t most_snapshots)
{
    stored_processes list = {0};
    struct lh_history history;
    struct history_plan plan = {.range = EVER, .most_snapshots = most_snapshots};
    assert_ok(store_get_process(&tx, test_arena(), process, &list));
    assert_ok(history_read(&tx, list.items, &plan, test_arena(), &history, &(int64_t){0}));
    return text_of(history.counters);
}

TEST(each_snapshot_gets_its_sample_whether_that_waits_or_is_filed)
{
    int64_t process = describe(KEY, "shop");
    for (int64_t step = 1; step <= 4; step++) {
        Lh__Report *report = report_new();
        struct lh_snapshot snapshot = *snapshot_of(step, 1, 100);
        snapshot.time_unix_ms = 1000 * step;
        report_add_snapshot(report, KEY, NULL, &snapshot);
        if (step != 3) {
            report_add_size(report, KEY, 1000 * step - 1, 0);
            report_add_size(report, KEY, 1000 * step, step);
        }
        ingest(report);
        if (step == 1)
            assert_ok(store_file_waiting(&tx, process));
    }
    send_size(KEY, 4001, 0);
    assert_int_equal(number_of("SELECT sum(samples) FROM sample"), 2);
    for (int round = 0; round < 2; round++) {
        assert_string_equal(beside_snapshots(process, 9), "1000=1 2000=2 4000=4 ");
        assert_string_equal(beside_snapshots(process, 1), "4000=4 ");
        assert_ok(store_file_waiting(&tx, process));
    }
}

TEST(a_process_that_gains_a_probe_keeps_its_counters_even_if_reports_are_resent)
{
    for (int sent = 0; sent < 2; sent++) {
        describe(OTHER_KEY, "sh");
        send_size(OTHER_KEY, 500, 76);
        send_size(OTHER_KEY, 1000, 77);
        Lh__Report *report = report_new();
        Lh__ProcessReport *probed = report_add_process(report, KEY, 1, "shop");
        LH_PB_SET(probed, former_key, OTHER_KEY);
        ingest(report);
        send_size(KEY, 1000, 78);
    }
    assert_int_equal(number_of("SELECT count(*) FROM process"), 1);
    assert_int_equal(number_of("SELECT count(*) FROM gauge"), 1);
    assert_string_equal(loaded(id_of(KEY), EVER, 10), "500=76 1000=77 ");
}

TEST(a_large_report_takes_several_bundles)
{
    enum { SAMPLES = 2000 };
    int64_t process = describe(KEY, "shop");
    Lh__Report *report = report_new();
    for (int64_t i = 1; i <= SAMPLES; i++)
        report_add_size(report, KEY, i, i);
    ingest(report);
    assert_int_equal(number_of("SELECT count(*) FROM bundle"), 2);
    assert_string_equal(loaded(process, EVER, 2), "1=1 2000=2000 ");
    assert_ok(store_file_waiting(&tx, process));
    assert_int_equal(number_of("SELECT sum(samples) FROM sample"), SAMPLES);
}

TEST(forgotten_process_is_asked_for_and_leaves_no_sample_to_the_next)
{
    struct upkeep ended = {.owner.process = describe(KEY, "shop"), .life.ended_unix_ms = 1500};
    send_size(KEY, 500, 0);
    send_size(KEY, 1000, 1);
    assert_ok(database_run(tx.database, "UPDATE process SET ended_ms = 1500", NULL));
    assert_ok(store_forget_process(&tx, &ended));
    int64_t process = describe(OTHER_KEY, "shop");
    Lh__Report *report = report_new();
    report_add_size(report, OTHER_KEY, 2000, 2);
    report_add_size(report, KEY, 3000, 3);
    Lh__Ack ack = ingest(report);
    assert_true(ack.n_restart_processes == 1 && ack.restart_processes[0] == KEY);
    assert_ok(store_file_waiting(&tx, process));
    assert_string_equal(loaded(process, EVER, 10), "2000=2 ");
    assert_int_equal(number_of("SELECT sum(samples) FROM sample"), 1);
}

static size_t unknown_after_sending(uint64_t key, int64_t time_unix_ms)
{
    Lh__Report *report = report_new();
    report_add_size(report, key, time_unix_ms, 1);
    return ingest(report).n_restart_processes;
}

TEST(running_processes_are_remembered_and_new_ones_are_learnt)
{
    const uint64_t keys[] = {KEY, UINT64_MAX, UINT64_C(1) << 63, INT64_MAX, OTHER_KEY};
    int64_t ids[LH_COUNT(keys)], time_unix_ms = 0;
    for (size_t i = 0; i < LH_COUNT(keys); i++) {
        Lh__Report *report = report_new();
        report_add_process(report, keys[i], 1, "shop");
        ingest(report);
        ids[i] = id_of(keys[i]);
        send_size(keys[i], ++time_unix_ms, 1);
        send_size(keys[i], ++time_unix_ms, 2);
        assert_int_equal(directories.process_count, i + 1);
    }
    struct stamped_node node = {number_of("SELECT number FROM node"), "node",
                                number_of("SELECT directory_stamp FROM node")};
    struct directory *directory = NULL;
    assert_ok(store_open_directory(&tx, &directories, node, &directory));
    for (size_t i = 0; i < LH_COUNT(keys); i++)
        assert_int_equal(directory_find(directory, keys[i]), ids[i]);
    assert_int_equal(directory_find(directory, 1), 0);
    assert_int_equal(unknown_after_sending(1, ++time_unix_ms), 1);
    assert_int_equal(number_of("SELECT directory_stamp FROM node"), node.stamp);
}

TEST(running_processes_are_remembered_from_an_inventory_on)
{
    describe(KEY, "shop");
    describe(OTHER_KEY, "shop");
    Lh__Report *report = report_new();
    report->inventory =
        &(Lh__Inventory){PROTOBUF_C_MESSAGE_INIT(&lh__inventory__descriptor), .time_unix_ms = 1,
                         .n_processes = 1, .processes = (uint64_t[]){KEY}};
    ingest(report);
    assert_int_equal(directories.process_count, 1);
    int64_t stamp = number_of("SELECT directory_stamp FROM node");
    send_size(KEY, 100, 1);
    assert_int_equal(number_of("SELECT directory_stamp FROM node"), stamp);
}

TEST(process_of_a_transaction_that_failed_is_not_remembered)
{
    describe(KEY, "shop");
    send_size(KEY, 100, 1);
    assert_ok(transaction_commit(&tx));
    assert_ok(store_begin_write(store, &tx));
    describe(OTHER_KEY, "shop");
    send_size(OTHER_KEY, 200, 1);
    send_size(OTHER_KEY, 300, 1);
    assert_int_equal(directories.process_count, 2);
    transaction_end(&tx);
    assert_ok(store_begin_write(store, &tx));
    assert_int_equal(unknown_after_sending(OTHER_KEY, 400), 1);
}

TEST(processes_that_memory_has_no_room_for_are_looked_up)
{
    int64_t process = describe(KEY, "shop");
    directories.process_count = DIRECTORIES_MOST_PROCESSES;
    send_size(KEY, 100, 1);
    assert_int_equal(directories.process_count, DIRECTORIES_MOST_PROCESSES);
    directories_deinit(&directories);

    Lh__Report *crowd = report_new();
    for (uint64_t i = 1; i <= DIRECTORY_MOST_PROCESSES; i++)
        report_add_process(crowd, -i, 1, "shop");
    ingest(crowd);
    send_size(KEY, 200, 2);
    int64_t stamp = number_of("SELECT directory_stamp FROM node");
    send_size(KEY, 300, 3);
    assert_int_equal(directories.process_count, DIRECTORY_MOST_PROCESSES);
    assert_int_equal(number_of("SELECT directory_stamp FROM node"), stamp);
    assert_string_equal(loaded(process, EVER, 9), "100=1 200=2 300=3 ");
}

TEST(key_that_a_process_had_before_its_probe_is_not_remembered)
{
    describe(KEY, "shop");
    send_size(KEY, 100, 1);
    Lh__Report *report = report_new();
    Lh__ProcessReport *probed = report_add_process(report, OTHER_KEY, KEY, "shop");
    LH_PB_SET(probed, former_key, KEY);
    ingest(report);
    assert_int_equal(unknown_after_sending(KEY, 200), 1);
}

TEST(damaged_bundle_costs_only_its_own_samples)
{
    int64_t process = describe(KEY, "shop");
    send_size(KEY, 500, 0);
    send_size(KEY, 1000, 1);
    assert_ok(database_run(tx.database, "UPDATE bundle SET body = substr(body, 1, 2)", NULL));
    send_size(KEY, 2000, 2);
    assert_ok(store_file_waiting(&tx, process));
    assert_string_equal(loaded(process, EVER, 10), "500=0 2000=2 ");
}

TEST(ends_are_found_past_bundles_that_overlap_the_range_only_by_other_processes)
{
    int64_t process = describe(KEY, "shop");
    describe(OTHER_KEY, "shop");
    for (int64_t step = 1; step <= 8; step++) {
        Lh__Report *report = report_new();
        report_add_size(report, KEY, 100 * step, step);
        report_add_size(report, OTHER_KEY, 440 + step, 0);
        ingest(report);
    }
    assert_string_equal(loaded(process, (struct time_range){400, 600}, 2), "400=4 600=6 ");
    assert_string_equal(loaded(process, (struct time_range){401, 499}, 2), "");
    assert_int_equal(last_time(process, (struct time_range){0, 499}), 400);
}

/// Damage shows whether a bundle was read.
TEST(bundles_outside_the_range_are_not_read)
{
    int64_t process = describe(KEY, "shop");
    for (int64_t step = 1; step <= 8; step++)
        send_size(KEY, 100 * step, step);
    assert_ok(database_run(tx.database,
                           "UPDATE bundle SET body = substr(body, 1, 2)"
                           "  WHERE since_ms NOT BETWEEN 400 AND 600",
                           NULL));
    const struct time_range middle = {301, 699}, past = {0, 199};
    capture_begin();
    const char *read = test_text("%s| %s| %s", loaded(process, middle, 2),
                                 loaded(process, middle, 9), loaded(process, past, 9));
    int64_t last_unix_ms = last_time(process, past);
    assert_string_equal(capture_end(), "");
    assert_string_equal(read, "400=4 600=6 | 400=4 500=5 600=6 | 100=1 ");
    assert_int_equal(last_unix_ms, 100);
    capture_begin();
    loaded(process, EVER, 9);
    assert_contains(capture_end(), "a damaged bundle");
}

TEST(samples_that_wait_come_through_a_restore_or_a_move)
{
    const char *source = test_text("%s/source.db", test_folder()), *target = test_store_location();
    begin_at(source);
    int64_t process = describe(KEY, "shop");
    for (int64_t step = 1; step <= 3; step++)
        send_size(KEY, 100 * step, step);
    assert_ok(transaction_commit(&tx));
    store_close(store);
    assert_ok(store_restore(source, target, &(struct restored){0}));
    begin_at(target);
    assert_int_equal(number_of("SELECT count(*) FROM bundle"), 2);
    send_size(KEY, 400, 4);
    assert_string_equal(loaded(process, EVER, 9), "100=1 200=2 300=3 400=4 ");
    send_size(KEY, 300, 99);
    assert_int_equal(number_of("SELECT sum(samples) FROM sample"), 4);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
#define WHILE_BUSY(test)                                                                           \
    {                                                                                              \
#test " while busy", test, set_up_busy, tear_down, NULL                                    \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORE(samples_that_wait_are_read_as_if_they_were_filed),
        WITH_STORE(sample_is_stored_once_in_any_order_and_under_any_service),
        WITH_STORE(sizes_are_current_while_their_samples_wait),
        WITH_STORE(report_of_a_retired_node_is_stored_once_when_it_is_resent_after_a_hello),
        WITH_STORE(each_snapshot_gets_its_sample_whether_that_waits_or_is_filed),
        WITH_STORE(a_process_that_gains_a_probe_keeps_its_counters_even_if_reports_are_resent),
        WITH_STORE(a_large_report_takes_several_bundles),
        WITH_STORE(forgotten_process_is_asked_for_and_leaves_no_sample_to_the_next),
        WITH_STORE(damaged_bundle_costs_only_its_own_samples),
        WITH_STORE(ends_are_found_past_bundles_that_overlap_the_range_only_by_other_processes),
        WITH_STORE(bundles_outside_the_range_are_not_read),
        WHILE_BUSY(busy_server_posts_late_and_answers_as_if_it_had_not),
        WHILE_BUSY(samples_that_wait_are_read_as_if_they_were_filed),
        WHILE_BUSY(sample_is_stored_once_in_any_order_and_under_any_service),
        WHILE_BUSY(report_of_a_retired_node_is_stored_once_when_it_is_resent_after_a_hello),
        WHILE_BUSY(each_snapshot_gets_its_sample_whether_that_waits_or_is_filed),
        WHILE_BUSY(a_process_that_gains_a_probe_keeps_its_counters_even_if_reports_are_resent),
        WHILE_BUSY(forgotten_process_is_asked_for_and_leaves_no_sample_to_the_next),
        WHILE_BUSY(running_processes_are_remembered_and_new_ones_are_learnt),
        WHILE_BUSY(running_processes_are_remembered_from_an_inventory_on),
        WHILE_BUSY(process_of_a_transaction_that_failed_is_not_remembered),
        WHILE_BUSY(processes_that_memory_has_no_room_for_are_looked_up),
        WHILE_BUSY(key_that_a_process_had_before_its_probe_is_not_remembered),
        WHILE_BUSY(ends_are_found_past_bundles_that_overlap_the_range_only_by_other_processes),
        cmocka_unit_test_teardown(samples_that_wait_come_through_a_restore_or_a_move, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
