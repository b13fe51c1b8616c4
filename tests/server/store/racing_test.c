// Reports that reach several servers of one database at the same moment.
#include <pthread.h>

#include "proto/sample.h"
#include "server/ingest/report.h"
#include "server/store/nodes.h"
#include "tests/server/site.h"

enum { KEY = 11, PID = 100, SERVERS = 4, STACKS = 8, MOST_ROUNDS = 1000 };

struct server {
    struct store *store;
    const char *nodes[2];
    struct checked_report reports[MOST_ROUNDS];
    pthread_t thread;
    struct lh_error *error;
};

static int rounds;
static pthread_barrier_t start_of_round;

/// Each round has new stacks and modules, in an order that invites a deadlock.
static Lh__Report *report_of(int round, bool is_reversed)
{
    Lh__Report *report = report_new();
    report_add_process(report, KEY, PID, "shop");
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = test_arena()};
    struct lh_module modules[STACKS];
    for (int i = 0; i < STACKS; i++) {
        int number = round * STACKS + (is_reversed ? STACKS - 1 - i : i);
        modules[i] = (struct lh_module){.id = test_text("abcdef%06d", number), .path = "/bin/shop"};
        struct lh_address address = {.module = &modules[i], .offset = 16};
        assert_ok(
            lh_stack_table_add(&writer, &(struct lh_raw_stack){.addresses = &address, .depth = 1}));
    }
    report->stacks = writer.table;
    struct lh_snapshot *snapshot = snapshot_of(round + 1, 1, 100);
    report_add_snapshot(report, KEY, NULL, snapshot);
    report_add_size(report, KEY, snapshot->time_unix_ms, 1);
    report_add_process(report, KEY + 1, PID + 1, "unprobed");
    report_add_size(report, KEY + 1, snapshot->time_unix_ms, 1);
    return report;
}

static struct lh_error *commit_batch(const struct server *server, struct checked_report report)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_node_write(server->store, server->nodes, LH_COUNT(server->nodes), &tx));
    for (size_t i = 0; i < LH_COUNT(server->nodes); i++) {
        report.node = server->nodes[i];
        LH_TRY(store_add_node(&tx, report.node, &(bool){false}));
        LH_TRY(report_store(&tx, &arena, &report, 1, &(Lh__Ack)LH__ACK__INIT));
    }
    return transaction_commit(&tx);
}

static void *ingest_all(void *argument)
{
    struct server *server = argument;
    for (int round = 0; round < rounds; round++) {
        pthread_barrier_wait(&start_of_round);
        if (!server->error)
            server->error = commit_batch(server, server->reports[round]);
    }
    return NULL;
}

static int64_t rows_of(const char *url, const char *table)
{
    return strtoll(postgres_ask(url, test_text("SELECT count(*) FROM %s", table)), NULL, 10);
}

TEST(what_several_servers_get_at_once_is_stored_once_with_no_deadlock)
{
    static struct server servers[SERVERS] = {
        {.nodes = {"a", "b"}}, {.nodes = {"c", "d"}}, {.nodes = {"b", "a"}}, {.nodes = {"d", "c"}}};
    const char *url = postgres_new_database(postgres_start());
    rounds = test_rounds(20, MOST_ROUNDS);
    pthread_barrier_init(&start_of_round, NULL, SERVERS);
    for (int i = 0; i < SERVERS; i++) {
        assert_ok(store_open(url, &servers[i].store));
        for (int round = 0; round < rounds; round++)
            assert_ok(report_check(test_arena(), "", report_of(round, i % 2),
                                   &servers[i].reports[round]));
    }
    for (int i = 0; i < SERVERS; i++)
        assert_int_equal(pthread_create(&servers[i].thread, NULL, ingest_all, &servers[i]), 0);
    for (int i = 0; i < SERVERS; i++) {
        pthread_join(servers[i].thread, NULL);
        store_close(servers[i].store);
    }
    for (int i = 0; i < SERVERS; i++)
        assert_ok(servers[i].error);
    assert_int_equal(rows_of(url, "process"), 4 * 2);
    assert_int_equal(rows_of(url, "snapshot"), 4 * rounds);
    // Each repeat files what waits.
    assert_string_equal(postgres_ask(url, "SELECT sum(samples) FROM sample"),
                        test_text("%d", 4 * 2 * (int)rounds));
    assert_int_equal(rows_of(url, "stack"), STACKS * rounds);
    assert_int_equal(rows_of(url, "module"), STACKS * rounds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_several_servers_get_at_once_is_stored_once_with_no_deadlock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
