#include "base/file.h"
#include "server/store/database/database.h"
#include "server/store/history.h"
#include "server/store/modules.h"
#include "server/store/nodes.h"
#include "server/store/process_reports.h"
#include "tests/server/site.h"

enum { KEY = 5, SNAPSHOTS = 1000, KEYFRAME_EVERY = 20 };

static const char *path;
static struct store *store;
static struct transaction tx;
static struct lh_fleet fleet;
static int64_t unreadable;

static int set_up(LH_UNUSED void **state)
{
    path = test_store_location();
    assert_ok(store_open(path, &store));
    assert_ok(store_begin_write(store, &tx));
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    lh_fleet_deinit(&fleet);
    transaction_end(&tx);
    store_close(store);
    store = NULL;
    return 0;
}

static void add_snapshot(const struct lh_snapshot *base, const struct lh_snapshot *snapshot)
{
    struct lh_bytes body;
    struct lh_delta_summary summary;
    struct process_tail tail;
    assert_ok(lh_delta_encode(test_arena(), base, snapshot, &body));
    assert_ok(lh_delta_inspect(test_arena(), body, &summary));
    assert_ok(store_find_tail(&tx, "node", KEY, &tail));
    assert_ok(store_add_snapshot(&tx, &tail, &summary, body));
}

/// A snapshot each second, whose heap has as many bytes as it has seconds.
static void add_history(void)
{
    bool is_new;
    assert_ok(store_add_node(&tx, "node", &is_new));
    assert_ok(store_put_process(&tx, "node", report_add_process(report_new(), KEY, 1, "shop")));
    struct lh_snapshot *base = NULL;
    for (int64_t second = 1; second <= SNAPSHOTS; second++) {
        struct lh_snapshot *next = snapshot_of(second, 1, second);
        add_snapshot(second % KEYFRAME_EVERY == 1 ? NULL : base, next);
        base = next;
    }
}

static const struct lh_history *load(int64_t most_snapshots)
{
    stored_processes list = {0};
    assert_ok(
        store_list_processes(&tx, test_arena(), &(Lh__Selection)LH__SELECTION__INIT, false, &list));
    struct history_plan plan = {.range = {0, INT64_MAX}, .most_snapshots = most_snapshots};
    lh_fleet_deinit(&fleet);
    unreadable = 0;
    assert_ok(history_load(&tx, &list.items[0], &plan, &fleet, &unreadable));
    assert_int_equal(fleet.processes.count, 1);
    return &fleet.processes.items[0];
}

static int64_t second_of(const struct lh_history *history, size_t index)
{
    const struct lh_snapshot *snapshot = &history->snapshots.items[index];
    int64_t live_bytes = lh_snapshot_live_bytes(snapshot, LH__KIND__HEAP);
    assert_int_equal(live_bytes * LH_SECOND_MS, snapshot->age_ms);
    return live_bytes;
}

TEST(history_is_spread_from_its_first_snapshot_to_its_last)
{
    add_history();
    const int64_t counts[] = {2, 3, 10, 64, 400, SNAPSHOTS};
    for (size_t i = 0; i < LH_COUNT(counts); i++) {
        const struct lh_history *history = load(counts[i]);
        size_t count = history->snapshots.count;
        assert_in_range(count, counts[i] * 9 / 10, counts[i]);
        assert_int_equal(second_of(history, 0), 1);
        assert_int_equal(second_of(history, count - 1), SNAPSHOTS);
        for (size_t j = 1; j < count; j++)
            assert_in_range(second_of(history, j) - second_of(history, j - 1), 1,
                            2 * SNAPSHOTS / (counts[i] - 1));
    }
    assert_int_equal(load(0)->snapshots.count, SNAPSHOTS);
    assert_int_equal(second_of(load(1), 0), SNAPSHOTS);
}

TEST(snapshot_after_a_clean_exit_does_not_displace_the_one_before)
{
    add_history();
    struct lh_snapshot *at_exit = snapshot_of(SNAPSHOTS + 1, 1, SNAPSHOTS + 1);
    at_exit->final = true;
    add_snapshot(NULL, at_exit);
    const struct lh_history *history = load(2);
    assert_int_equal(history->snapshots.count, 3);
    assert_int_equal(second_of(history, 1), SNAPSHOTS);
    assert_true(load(1)->snapshots.items[0].final);
}

static const struct stored_process *find_types(bool running_only)
{
    stored_processes list = {0};
    assert_ok(store_list_histories(&tx, test_arena(), &(Lh__Selection)LH__SELECTION__INIT,
                                   running_only, true, &list));
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].is_of_types)
            return &list.items[i];
    return NULL;
}

static void take_inventory_of(uint64_t key)
{
    Lh__Inventory inventory = LH__INVENTORY__INIT;
    inventory.time_unix_ms = 1;
    inventory.processes = &key;
    inventory.n_processes = 1;
    assert_ok(store_take_inventory(&tx, "node", &inventory));
}

TEST(types_follow_their_process_through_an_attach_inventories_and_its_end)
{
    enum { UNPROBED = 6, TYPES, STRANGER };
    bool is_new;
    assert_ok(store_add_node(&tx, "node", &is_new));
    assert_ok(
        store_put_process(&tx, "node", report_add_process(report_new(), UNPROBED, 1, "shop")));
    Lh__ProcessReport *types = report_add_process(report_new(), TYPES, 1, "shop");
    LH_PB_SET(types, types_of, UNPROBED);
    assert_ok(store_put_process(&tx, "node", types));
    Lh__ProcessReport *probed = report_add_process(report_new(), KEY, 1, "shop");
    LH_PB_SET(probed, former_key, UNPROBED);
    assert_ok(store_put_process(&tx, "node", probed));

    stored_processes list = {0};
    assert_ok(
        store_list_processes(&tx, test_arena(), &(Lh__Selection)LH__SELECTION__INIT, false, &list));
    assert_int_equal(list.count, 1);
    assert_int_equal(find_types(true)->owner_id, list.items[0].id);
    take_inventory_of(STRANGER);
    assert_null(find_types(true));
    take_inventory_of(KEY);
    assert_non_null(find_types(true));
    take_inventory_of(STRANGER);
    probed->runtime = ".NET";
    assert_ok(store_put_process(&tx, "node", probed));
    assert_non_null(find_types(true));
    LH_PB_SET(probed, ended_unix_ms, 9);
    assert_ok(store_put_process(&tx, "node", probed));
    assert_ok(store_put_process(&tx, "node", types)); // as a report that is sent again
    assert_int_equal(find_types(false)->shown.ended_unix_ms, 9);
}

TEST(latest_snapshot_is_found_after_the_clock_was_set_back)
{
    add_history();
    struct lh_snapshot *latest = snapshot_of(SNAPSHOTS + 1, 1, SNAPSHOTS + 1);
    latest->time_unix_ms -= LH_HOUR_MS;
    add_snapshot(NULL, latest);
    assert_int_equal(second_of(load(1), 0), SNAPSHOTS + 1);
    assert_int_equal(load(0)->snapshots.count, SNAPSHOTS + 1);
}

TEST(damaged_delta_costs_only_the_rest_of_its_segment)
{
    add_history();
    assert_ok(
        database_run(tx.database, "UPDATE snapshot SET body = $1 WHERE id = 36",
                     SQL_VALUES(sql_blob((struct lh_bytes){(const uint8_t *)"\0\xff\xff", 3}))));
    assert_int_equal(load(0)->snapshots.count, SNAPSHOTS - 5);
    assert_int_equal(unreadable, 5);
}

static struct stored_module troubled_module(void)
{
    stored_modules list = {0};
    assert_ok(store_list_troubled_modules(&tx, test_arena(), &list));
    assert_int_equal(list.count, 1);
    return list.items[0];
}

TEST(failed_fetch_does_not_put_off_a_node_that_came_meanwhile)
{
    Lh__Module reported = {.id = "abcdef0123", .path = "/bin/shop"};
    struct stored_module tried = {.problem = "no node has it", .retry_unix_ms = 5000};
    assert_ok(store_put_module(&tx, "first", &reported, 1, &tried.id));
    assert_ok(store_update_module(&tx, &tried));
    tried = troubled_module();
    assert_int_equal(tried.retry_unix_ms, 5000);

    assert_ok(store_put_module(&tx, "second", &reported, 2, &tried.id));
    assert_ok(store_update_module(&tx, &tried));
    tried = troubled_module();
    assert_int_equal(tried.retry_unix_ms, 0);

    tried.retry_unix_ms = 9000;
    assert_ok(store_update_module(&tx, &tried));
    bool any;
    assert_ok(store_offer_modules_again(&tx, "stranger", &any));
    assert_false(any);
    assert_int_equal(troubled_module().retry_unix_ms, 9000);
}

TEST(what_is_not_committed_is_undone)
{
    bool is_new;
    assert_ok(store_add_node(&tx, "undone", &is_new));
    transaction_end(&tx);
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_add_node(&tx, "undone", &is_new));
    assert_true(is_new);
}

TEST(store_of_a_later_release_is_refused_and_left_alone)
{
    add_history();
    assert_ok(database_script(tx.database, "INSERT INTO migration VALUES (9999)"));
    assert_ok(transaction_commit(&tx));
    struct store *again;
    assert_fails(store_open(path, &again), LH_UNSUPPORTED, "schema 9999 from a later release");
    assert_ok(store_begin_read(store, &tx));
    assert_int_equal(load(0)->snapshots.count, SNAPSHOTS);
}

TEST(file_that_is_no_database_is_refused_and_left_alone)
{
    const char *other = test_text("%s/notes.txt", test_folder());
    struct lh_bytes text = lh_bytes_of_text(test_text("%0500d", 7)), after;
    assert_ok(lh_file_replace(other, text, 0600));
    struct store *opened;
    assert_fails(store_open(other, &opened), LH_FAILED, "not a database");
    assert_ok(lh_file_read(test_arena(), other, LH_MIB, &after));
    assert_string_equal((const char *)after.data, (const char *)text.data);
}

#define WITH_STORE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static const Lh__Node *after_hearing(int64_t dropped, int64_t now_unix_ms)
{
    Lh__Report *report = report_new();
    if (dropped) {
        LH_PB_SET(report, dropped_snapshots, dropped);
        LH_PB_SET(report, backlog_bytes, 100 * dropped);
        LH_PB_SET(report, backlog_snapshots, 10 * dropped);
    }
    assert_ok(store_hear_node(&tx, "node", report, now_unix_ms));
    Lh__NodesReply list = LH__NODES_REPLY__INIT;
    assert_ok(store_list_nodes(&tx, test_arena(), &(Lh__Selection)LH__SELECTION__INIT, &list));
    return list.nodes[0];
}

TEST(a_drop_is_dated_once_and_its_count_ends_with_the_spool)
{
    assert_ok(store_add_node(&tx, "node", &(bool){false}));
    assert_false(after_hearing(0, 100)->has_last_drop_unix_ms);
    assert_int_equal(after_hearing(3, 200)->last_drop_unix_ms, 200);
    assert_int_equal(after_hearing(3, 300)->last_drop_unix_ms, 200);
    assert_int_equal(after_hearing(4, 400)->last_drop_unix_ms, 400);
    assert_int_equal(after_hearing(4, 400)->backlog_bytes, 400);
    assert_int_equal(after_hearing(4, 400)->backlog_snapshots, 40);
    assert_int_equal(after_hearing(0, 500)->dropped_snapshots, 0);
}

TEST(names_keep_their_bytes_and_sort_by_them)
{
    const char *const names[] = {"", "B", "a", "a\\x41", "a_", "z'; --", "\xc3\xa9", "\xff\xfe"};
    for (size_t i = LH_COUNT(names); i-- > 0;)
        assert_ok(store_add_node(&tx, names[i], &(bool){false}));
    Lh__NodesReply list = LH__NODES_REPLY__INIT;
    assert_ok(store_list_nodes(&tx, test_arena(), &(Lh__Selection)LH__SELECTION__INIT, &list));
    assert_int_equal(list.n_nodes, LH_COUNT(names));
    for (size_t i = 0; i < LH_COUNT(names); i++)
        assert_string_equal(list.nodes[i]->node, names[i]);
}

TEST(of_one_pid_the_image_with_a_probe_is_listed_first)
{
    assert_ok(store_add_node(&tx, "node", &(bool){false}));
    Lh__ProcessReport *unprobed = report_add_process(report_new(), KEY + 1, 1, "shop");
    unprobed->has_observed_since_unix_ms = false;
    assert_ok(store_put_process(&tx, "node", report_add_process(report_new(), KEY, 1, "shop")));
    assert_ok(store_put_process(&tx, "node", unprobed));
    stored_processes list = {0};
    assert_ok(
        store_list_processes(&tx, test_arena(), &(Lh__Selection)LH__SELECTION__INIT, false, &list));
    assert_true(list.count == 2 && list.items[0].observed_since_unix_ms);
}

TEST(numbers_keep_all_their_bits_even_in_sums)
{
    const int64_t numbers[] = {0, 1, -1, 10000, -100000000, 123456789012, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < LH_COUNT(numbers); i++) {
        int64_t sum = 7;
        assert_ok(database_number(tx.database, "SELECT sum($1)", SQL_VALUES(sql_number(numbers[i])),
                                  &sum));
        assert_int_equal(sum, numbers[i]);
    }
}

/// With a small cache SQLite writes pages early, and at the commit goes back to mend their
/// checksums.
TEST(commit_that_outgrew_the_cache_can_be_recovered_from_the_log)
{
    enum { ROWS = 2000, ROW_BYTES = 1000 };
    if (store_is_shared(store))
        skip();
    assert_ok(database_script(tx.database, "PRAGMA cache_size = 100"));
    for (int64_t i = 0; i < ROWS; i++)
        assert_ok(database_run(tx.database, "INSERT INTO stack VALUES ($1, 1, zeroblob($2), NULL)",
                               SQL_VALUES(sql_number(i), sql_number(ROW_BYTES))));
    assert_ok(database_run(tx.database, "UPDATE stack SET used_ms = 2", NULL));
    assert_ok(transaction_commit(&tx));

    static const char *const suffixes[] = {"", "-wal"};
    const char *copy = test_text("%s/crashed.db", test_folder());
    for (size_t i = 0; i < LH_COUNT(suffixes); i++) {
        struct lh_bytes bytes;
        assert_ok(
            lh_file_read(test_arena(), test_text("%s%s", path, suffixes[i]), 16 * LH_MIB, &bytes));
        assert_ok(lh_file_replace(test_text("%s%s", copy, suffixes[i]), bytes, 0600));
    }
    struct database *recovered = NULL;
    int64_t sum = 0;
    assert_ok(database_open(copy, true, &recovered));
    assert_ok(
        database_number(recovered, "SELECT sum(used_ms * length(body)) FROM stack", NULL, &sum));
    database_close(recovered);
    assert_int_equal(sum, 2 * ROWS * ROW_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORE(history_is_spread_from_its_first_snapshot_to_its_last),
        WITH_STORE(snapshot_after_a_clean_exit_does_not_displace_the_one_before),
        WITH_STORE(types_follow_their_process_through_an_attach_inventories_and_its_end),
        WITH_STORE(latest_snapshot_is_found_after_the_clock_was_set_back),
        WITH_STORE(damaged_delta_costs_only_the_rest_of_its_segment),
        WITH_STORE(failed_fetch_does_not_put_off_a_node_that_came_meanwhile),
        WITH_STORE(a_drop_is_dated_once_and_its_count_ends_with_the_spool),
        WITH_STORE(names_keep_their_bytes_and_sort_by_them),
        WITH_STORE(of_one_pid_the_image_with_a_probe_is_listed_first),
        WITH_STORE(numbers_keep_all_their_bits_even_in_sums),
        WITH_STORE(what_is_not_committed_is_undone),
        WITH_STORE(commit_that_outgrew_the_cache_can_be_recovered_from_the_log),
        WITH_STORE(store_of_a_later_release_is_refused_and_left_alone),
        WITH_STORE(file_that_is_no_database_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
