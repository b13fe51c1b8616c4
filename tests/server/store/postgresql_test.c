// What only PostgreSQL has: several stores on one database, partitions, lines and failures.
#include <dlfcn.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/store/database/database.h"
#include "server/store/history.h"
#include "server/store/line.h"
#include "server/store/modules.h"
#include "server/store/news.h"
#include "server/store/nodes.h"
#include "server/store/partitions.h"
#include "server/store/process_reports.h"
#include "tests/server/site.h"

enum { KEY = 5, LONG_MS = 90 * LH_SECOND_MS };

static struct postgres *postgres;
static const char *url;
static struct store *store, *other;
static struct transaction tx;

static int set_up(LH_UNUSED void **state)
{
    if (!postgres)
        postgres = postgres_start();
    url = postgres_new_database(postgres);
    assert_ok(store_open(url, &store));
    assert_ok(store_open(url, &other));
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    transaction_end(&tx);
    store_close(store);
    store_close(other);
    return 0;
}

static int64_t number_of(const char *sql)
{
    return strtoll(postgres_ask(url, sql), NULL, 10);
}

static struct lh_error *add_node(struct store *to, const char *name)
{
    LH_AUTO(transaction_end) struct transaction own = {0};
    LH_TRY(store_begin_write(to, &own));
    LH_TRY(store_add_node(&own, name, &(bool){false}));
    return transaction_commit(&own);
}

/// A write on the other store, in the background.
struct rival {
    const char *node; // NULL to be the only writer
    pthread_t thread;
    struct lh_error *error;
};

static struct lh_error *write_as(const struct rival *rival)
{
    if (!rival->node)
        return add_node(other, "rival");
    LH_AUTO(transaction_end) struct transaction own = {0};
    LH_TRY(store_begin_node_write(other, &rival->node, 1, &own));
    return transaction_commit(&own);
}

static void *run_rival(void *argument)
{
    struct rival *rival = argument;
    rival->error = write_as(rival);
    return NULL;
}

static void start_rival_until(struct rival *rival, const char *wait_event)
{
    assert_int_equal(pthread_create(&rival->thread, NULL, run_rival, rival), 0);
    wait_until(number_of(
        test_text("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '%s'", wait_event)));
}

static struct lh_error *finish_rival(struct rival *rival)
{
    pthread_join(rival->thread, NULL);
    return rival->error;
}

static void check_waits_for_us(const char *node)
{
    struct rival rival = {.node = node};
    start_rival_until(&rival, "advisory");
    transaction_end(&tx);
    assert_ok(finish_rival(&rival));
}

TEST(writers_of_two_servers_take_turns_unless_their_nodes_differ)
{
    const char *const nodes[] = {"b", "a", "b"};
    assert_ok(store_begin_write(store, &tx));
    check_waits_for_us(NULL);
    assert_ok(store_begin_write(store, &tx));
    check_waits_for_us("a");
    assert_ok(store_begin_node_write(store, nodes, LH_COUNT(nodes), &tx));
    check_waits_for_us(NULL);
    assert_ok(store_begin_node_write(store, nodes, LH_COUNT(nodes), &tx));
    assert_ok(write_as(&(struct rival){.node = "c"}));
    check_waits_for_us("a");
}

TEST(failed_statement_fails_the_commit_and_spares_the_connection)
{
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_add_node(&tx, "undone", &(bool){false}));
    for (int i = 0; i < 2; i++)
        lh_error_free(database_run(tx.database, "INSERT INTO setting VALUES ('a', 'b')", NULL));
    assert_fails(transaction_commit(&tx), LH_FAILED, "duplicate key");
    assert_ok(add_node(store, "kept"));
    assert_int_equal(number_of("SELECT count(*) FROM node"), 1);
}

TEST(queries_that_are_read_ahead_run_once_and_end_with_their_transaction)
{
    enum { MANY = 2500 };
    static const char sql[] = "SELECT $1 * 10000 + nextval('counter')";
    postgres_ask(url, "CREATE SEQUENCE counter");
    assert_ok(store_begin_write(store, &tx));
    for (int64_t i = 1; i <= MANY; i++) {
        assert_ok(database_read_ahead(tx.database, sql, SQL_VALUES(sql_number(i))));
        assert_ok(database_read_ahead(tx.database, sql, SQL_VALUES(sql_number(1))));
        assert_ok(database_run(tx.database, "DELETE FROM node", NULL));
    }
    int64_t answer = 0;
    for (int64_t i = MANY; i > 1; i--) {
        assert_ok(database_number(tx.database, sql, SQL_VALUES(sql_number(i)), &answer));
        assert_int_equal(answer, i * 10000 + i);
    }
    assert_ok(database_number(tx.database, sql, SQL_VALUES(sql_number(2)), &answer));
    assert_int_equal(answer, 20000 + MANY + 1);
    transaction_end(&tx);
    assert_ok(store_begin_write(store, &tx));
    assert_ok(database_number(tx.database, sql, SQL_VALUES(sql_number(1)), &answer));
    assert_int_equal(answer, 10000 + MANY + 2);
}

TEST(module_that_is_reported_again_uses_up_no_id)
{
    int64_t first, second;
    assert_ok(store_begin_write(store, &tx));
    for (int i = 0; i < 3; i++)
        assert_ok(store_put_module(&tx, "a", &(Lh__Module){.id = "01", .path = "x"}, 1, &first));
    assert_ok(store_put_module(&tx, "a", &(Lh__Module){.id = "02", .path = "y"}, 1, &second));
    assert_int_equal(second, first + 1);
}

static const int64_t now_span = 700, now_ms = 700 * STORE_PARTITION_MS + 1;

/// The next snapshot of the node's one process, whose service has the node's name.
static void add_snapshot(struct transaction *to, const char *node, int64_t span, bool is_keyframe)
{
    static struct lh_snapshot *base;
    struct process_tail tail;
    assert_ok(store_add_node(to, node, &(bool){false}));
    assert_ok(store_put_process(to, node, report_add_process(report_new(), KEY, 1, node)));
    assert_ok(store_find_tail(to, node, KEY, &tail));
    struct lh_snapshot *next = snapshot_of(tail.age_ms / LH_SECOND_MS + 1, 1, 100);
    next->time_unix_ms = span * STORE_PARTITION_MS + tail.age_ms;
    struct lh_bytes body;
    struct lh_delta_summary summary;
    assert_ok(lh_delta_encode(test_arena(), is_keyframe ? NULL : base, next, &body));
    assert_ok(lh_delta_inspect(test_arena(), body, &summary));
    assert_ok(store_add_snapshot(to, &tail, &summary, body));
    base = next;
}

static void add_snapshot_in(int64_t span, bool is_keyframe)
{
    assert_ok(store_begin_write(store, &tx));
    add_snapshot(&tx, "node", span, is_keyframe);
    assert_ok(transaction_commit(&tx));
}

struct news {
    int64_t last_id;
    service_counts counts;
    struct lh_arena arena;
};

static void *count_news(void *argument)
{
    struct news *news = argument;
    return store_count_news(other, &news->arena, &news->last_id, &news->counts);
}

TEST(snapshot_that_commits_after_one_with_a_higher_id_is_still_news)
{
    struct news news = {.last_id = STORE_NO_SNAPSHOT_SEEN};
    assert_ok(count_news(&news));
    struct transaction quick_tx;
    assert_ok(store_begin_node_write(store, WORDS("slow"), 1, &tx));
    add_snapshot(&tx, "slow", now_span, true);
    assert_ok(database_script(tx.database, "SELECT 1")); // sends the row, which draws its id
    assert_ok(store_begin_node_write(other, WORDS("quick"), 1, &quick_tx));
    add_snapshot(&quick_tx, "quick", now_span, true);
    assert_ok(transaction_commit(&quick_tx));

    pthread_t thread;
    void *err;
    assert_int_equal(pthread_create(&thread, NULL, count_news, &news), 0);
    wait_until(number_of("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'"));
    assert_ok(transaction_commit(&tx));
    pthread_join(thread, &err);
    assert_ok(err);
    assert_int_equal(news.counts.count, 2);

    // With no id lacking it holds up no writer, and counts nothing twice.
    add_snapshot_in(now_span, true);
    assert_ok(store_begin_write(store, &tx));
    assert_ok(count_news(&news));
    assert_int_equal(news.counts.count, 3);
    assert_string_equal(news.counts.items[2].service, "node");
    lh_arena_deinit(&news.arena);
}

static _Thread_local int round_trips;

/// Takes the place of libpq's, which ends each batch of statements.
int PQpipelineSync(PGconn *conn)
{
    int (*real)(PGconn *);
    *(void **)&real = dlsym(RTLD_NEXT, "PQpipelineSync");
    round_trips++;
    return real(conn);
}

TEST(long_history_is_read_in_a_few_round_trips)
{
    enum { STORED = 190, WANTED = 64 };
    assert_ok(store_begin_write(store, &tx));
    for (int i = 0; i < STORED; i++)
        add_snapshot(&tx, "node", now_span, i % 20 == 0);
    stored_processes list = {0};
    assert_ok(
        store_list_processes(&tx, test_arena(), &(Lh__Selection)LH__SELECTION__INIT, false, &list));
    struct history_plan plan = {.range = {0, INT64_MAX}, .most_snapshots = WANTED};
    struct lh_history history;
    for (int i = 0; i < 2; i++) { // the first prepares the statements
        round_trips = 0;
        assert_ok(history_read(&tx, list.items, &plan, test_arena(), &history, &(int64_t){0}));
    }
    assert_int_equal(history.snapshots.count, WANTED);
    assert_in_range(round_trips, 1, WANTED / 5);
}

static const char *homes_of_snapshots(void)
{
    return postgres_ask(url, "SELECT string_agg(substr(tableoid::regclass::text, 10), ' '"
                             "  ORDER BY age_ms) FROM snapshot");
}

TEST(partitions_are_made_ahead_and_for_the_recent_past_and_any_time_is_stored)
{
    const int64_t spans[] = {0, now_span - 3, now_span, now_span + 500};
    for (size_t i = 0; i < LH_COUNT(spans); i++)
        add_snapshot_in(spans[i], true);
    assert_ok(store_make_partitions(store, now_ms));
    assert_ok(store_make_partitions(other, now_ms));
    add_snapshot_in(now_span + 1, true);
    assert_string_equal(homes_of_snapshots(), "other 697 700 other 701");
    assert_int_equal(number_of("SELECT count(*) FROM sample_701, node_sample_701"), 0);
}

TEST(dropped_partition_takes_the_deltas_that_need_it)
{
    add_snapshot_in(now_span - 1, true);
    add_snapshot_in(now_span, false);
    add_snapshot_in(now_span, true);
    add_snapshot_in(now_span + 1, false);
    assert_ok(store_make_partitions(store, now_ms));
    int64_t dropped = 0;
    assert_ok(store_drop_partitions(store, now_span * STORE_PARTITION_MS - 1, &dropped));
    assert_int_equal(dropped, 0);
    assert_ok(store_drop_partitions(store, now_ms, &dropped));
    assert_int_equal(dropped, 1);
    assert_string_equal(homes_of_snapshots(), "700 701");
    assert_int_equal(number_of("SELECT last_row_count FROM tail"), 1);

    assert_ok(store_drop_partitions(store, now_ms + STORE_PARTITION_MS, &dropped));
    assert_string_equal(homes_of_snapshots(), "");
    assert_int_equal(number_of("SELECT last_row_count FROM tail"), -1);
}

TEST(partitions_wait_only_a_moment_for_a_query)
{
    assert_ok(store_begin_read(other, &tx));
    assert_ok(store_find_snapshot(&tx, 1, &(struct snapshot_place){0}));
    assert_fails(store_make_partitions(store, now_ms), LH_UNAVAILABLE, "making partition");
    transaction_end(&tx);
    assert_ok(store_make_partitions(store, now_ms));
}

static bool hears(struct store_line *line, int wake_fd)
{
    bool has_heard;
    assert_ok(store_line_wait(line, LONG_MS, wake_fd, &has_heard));
    return has_heard;
}

TEST(line_hears_only_its_channels_and_each_notice_once)
{
    struct store_line *line;
    assert_ok(store_line_open(other, &line));
    assert_ok(store_line_listen(line, "news"));
    assert_fails(store_line_listen(line, "a\"; DROP"), LH_USAGE, "not the name of a channel");
    int wake_fd = eventfd(1, EFD_CLOEXEC);
    assert_ok(store_line_notify(line, "gossip"));
    assert_false(hears(line, wake_fd));
    assert_ok(store_line_notify(line, "news"));
    assert_ok(store_line_notify(line, "news"));
    assert_true(hears(line, -1));
    assert_false(hears(line, wake_fd));
    close(wake_fd);
    store_line_close(line);
}

static bool gets_lock(struct store_line *line, const char *name)
{
    bool is_held;
    assert_ok(store_line_try_lock(line, name, &is_held));
    return is_held;
}

static bool is_locked(const char *name)
{
    bool is_held;
    assert_ok(store_begin_read(store, &tx));
    assert_ok(store_is_locked(&tx, name, &is_held));
    transaction_end(&tx);
    return is_held;
}

TEST(lock_has_one_holder_and_ends_with_its_line)
{
    struct store_line *first, *second;
    assert_ok(store_line_open(store, &first));
    assert_ok(store_line_open(other, &second));
    assert_true(gets_lock(first, "job") && gets_lock(first, "job") && is_locked("job"));
    assert_false(gets_lock(second, "job") || is_locked("another"));
    store_line_close(first);
    wait_until(gets_lock(second, "job"));

    postgres_restart(postgres);
    assert_fails(store_line_try_lock(second, "job", &(bool){false}), LH_FAILED,
                 "lost the connection");
    assert_false(is_locked("job"));
    store_line_close(second);
}

TEST(crash_fails_the_transaction_in_hand_and_no_later_one)
{
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_add_node(&tx, "lost", &(bool){false}));
    postgres_crash(postgres);
    assert_fails(store_add_node(&tx, "not taken", &(bool){false}), LH_FAILED, "lost the");
    assert_fails(transaction_commit(&tx), LH_FAILED, "lost the connection");
    assert_fails(add_node(store, "refused"), LH_UNAVAILABLE, "cannot connect");
    assert_fails(store_begin_read(store, &tx), LH_UNAVAILABLE, "cannot connect");
    postgres_restart(postgres);
    assert_ok(add_node(store, "a"));
    assert_ok(add_node(other, "b"));
    assert_int_equal(number_of("SELECT count(*) FROM node"), 2);
}

static void skip_unless_soaking(void)
{
    if (!test_rounds(0, 1))
        skip();
}

TEST(frozen_database_is_given_up_and_used_again_once_it_thaws)
{
    skip_unless_soaking();
    postgres_freeze(postgres, true);
    struct lh_error *err = add_node(store, "frozen");
    postgres_freeze(postgres, false);
    assert_fails(err, LH_UNAVAILABLE, "timeout expired");
    assert_ok(add_node(store, "thawed"));
    assert_int_equal(number_of("SELECT count(*) FROM node"), 1);
}

TEST(writer_that_stalls_loses_its_turn)
{
    skip_unless_soaking();
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_add_node(&tx, "stalled", &(bool){false}));
    assert_ok(add_node(other, "next"));
    assert_fails(transaction_commit(&tx), LH_FAILED, "lost the connection");
    assert_int_equal(number_of("SELECT count(*) FROM node"), 1);
}

TEST(commit_counts_only_once_the_standby_has_it_and_writes_follow_a_failover)
{
    struct postgres *primary = postgres, *standby = postgres_add_standby(primary);
    postgres = NULL; // it is spoilt for other tests
    const char *both = postgres_url_of_both(url, standby, primary);
    store_close(store);
    assert_ok(store_open(both, &store));
    assert_ok(add_node(store, "before"));

    postgres_freeze(standby, true);
    struct rival rival = {0};
    start_rival_until(&rival, "SyncRep");
    postgres_ask(
        url, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
    assert_fails(finish_rival(&rival), LH_FAILED, "may not have reached the standby");
    postgres_freeze(standby, false);

    postgres_crash(primary);
    assert_fails(add_node(store, "between"), LH_UNAVAILABLE, "read-only");
    postgres_promote(standby);
    assert_ok(add_node(store, "after"));
    url = both;
    assert_int_equal(number_of("SELECT count(*) FROM node WHERE name <> 'rival'"), 2);
}

#define WITH_STORES(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORES(writers_of_two_servers_take_turns_unless_their_nodes_differ),
        WITH_STORES(failed_statement_fails_the_commit_and_spares_the_connection),
        WITH_STORES(queries_that_are_read_ahead_run_once_and_end_with_their_transaction),
        WITH_STORES(module_that_is_reported_again_uses_up_no_id),
        WITH_STORES(snapshot_that_commits_after_one_with_a_higher_id_is_still_news),
        WITH_STORES(long_history_is_read_in_a_few_round_trips),
        WITH_STORES(partitions_are_made_ahead_and_for_the_recent_past_and_any_time_is_stored),
        WITH_STORES(dropped_partition_takes_the_deltas_that_need_it),
        WITH_STORES(partitions_wait_only_a_moment_for_a_query),
        WITH_STORES(line_hears_only_its_channels_and_each_notice_once),
        WITH_STORES(lock_has_one_holder_and_ends_with_its_line),
        WITH_STORES(crash_fails_the_transaction_in_hand_and_no_later_one),
        WITH_STORES(frozen_database_is_given_up_and_used_again_once_it_thaws),
        WITH_STORES(writer_that_stalls_loses_its_turn),
        WITH_STORES(commit_counts_only_once_the_standby_has_it_and_writes_follow_a_failover),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
