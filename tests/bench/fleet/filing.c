#include "tests/bench/fleet/filing.h"

#include "server/ingest/check.h"
#include "server/store/counters/filing.h"
#include "server/store/counters/sampling.h"
#include "server/store/database/database.h"
#include "tests/bench/fleet/stopwatch.h"

enum { MOST_NODES = 100 };

int64_t filing_count(const struct fleet_load *load)
{
    struct database *database = NULL;
    int64_t count = 0;
    assert_ok(database_open(load_store_path(load->state), false, &database));
    assert_ok(database_number(database, "SELECT sum(samples) FROM sample", NULL, &count));
    database_close(database);
    return count;
}

static void report_counters(struct transaction *tx, const struct synthetic_node *node, int64_t step,
                            const struct heap_take *take)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Report report;
    struct checked_report checked;
    process_keys unknown = {0};
    assert_ok(node_report(node, step, take, false, &arena, &report));
    assert_ok(report_check(&arena, node->name, &report, &checked));
    LH_AUTO(directories_deinit) struct directories directories = {0};
    struct reported_samples samples = {node->name, report.counters, checked.outlines,
                                       report.n_counters, &directories};
    assert_ok(store_add_samples(tx, &arena, &samples, &unknown));
    assert_int_equal(unknown.count, 0);
}

/// A node that is made to report on.
struct reporter {
    const struct synthetic_node *node;
    struct heap_take take;
    int64_t step;
    struct bundle next;
    int64_t process; // one with samples that wait
};

static void report_on(struct store *store, struct reporter *reporter, int reports)
{
    struct transaction tx;
    assert_ok(store_begin_write(store, &tx));
    for (; reports > 0; reports--)
        report_counters(&tx, reporter->node, reporter->step++, &reporter->take);
    assert_ok(store_begin_bundle(&tx, reporter->node->name, &reporter->next));
    assert_ok(transaction_commit(&tx));
}

static void post_all(struct store *store, const struct reporter *reporters, size_t count)
{
    struct transaction tx;
    assert_ok(store_begin_write(store, &tx));
    for (size_t i = 0; i < count; i++)
        assert_ok(store_post_bundles(&tx, reporters[i].next.node, reporters[i].next.unposted));
    assert_ok(transaction_commit(&tx));
}

static void file_all(struct store *store, const struct reporter *reporters, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct transaction tx;
        assert_ok(store_begin_write(store, &tx));
        assert_ok(store_file_waiting(&tx, reporters[i].process));
        assert_ok(transaction_commit(&tx));
    }
}

static void count_waiting(struct store *store, struct reporter *reporter, struct filing *filing)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct transaction tx;
    stored_samples waiting = {0};
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_list_bundled(&tx, &arena, reporter->next.node, ALL_PLACES, &waiting));
    transaction_end(&tx);
    assert_true(waiting.count > (size_t)reporter->next.place);
    filing->reports += reporter->next.place;
    for (size_t i = 0; i < waiting.count; i++)
        filing->samples += waiting.items[i].process != OWNER_IS_NODE;
    reporter->process = waiting.items[waiting.count - 1].process;
}

struct filing filing_measure(struct fleet_load *load, size_t round, size_t rounds)
{
    enum { STAGES = BUNDLE_PLACES / MOST_UNPOSTED };
    struct cast *cast = &load->stage.cast;
    struct filing filing = {0};
    size_t count = LH_MIN(cast->plan.nodes / rounds, MOST_NODES);
    assert_true(count > 0);
    struct reporter reporters[MOST_NODES];
    const char *path = load_store_path(load->state);
    struct store *store = NULL;
    assert_ok(store_open(path, &store));
    for (size_t i = 0; i < count; i++) {
        size_t index = i * (cast->plan.nodes / count) + round;
        const struct synthetic_node *node = &cast->nodes[index];
        reporters[i] = (struct reporter){
            .node = node, .step = (lh_now_unix_ms() - node->first_unix_ms) / node->interval_ms + 2};
        assert_ok(cast_take(cast, index, 0, &reporters[i].take));
        report_on(store, &reporters[i], 0);
        report_on(store, &reporters[i], 2 * BUNDLE_PLACES - reporters[i].next.place);
    }
    // Each stage of a round stops a report short of where ingest would post or file.
    for (int stage = 1; stage <= STAGES; stage++) {
        for (size_t i = 0; i < count; i++) {
            report_on(store, &reporters[i], MOST_UNPOSTED - 1);
            assert_int_equal(__builtin_popcountll(reporters[i].next.unposted), MOST_UNPOSTED - 1);
            if (stage == STAGES)
                count_waiting(store, &reporters[i], &filing);
        }
        // Closing makes a checkpoint, so the one that is timed has only the pages of this work.
        store_close(store);
        assert_ok(store_open(path, &store));
        filing.cpu_seconds -= thread_cpu_seconds();
        (stage < STAGES ? post_all : file_all)(store, reporters, count);
        store_close(store);
        filing.cpu_seconds += thread_cpu_seconds();
        assert_ok(store_open(path, &store));
    }
    store_close(store);
    return filing;
}
