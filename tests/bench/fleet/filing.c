#include "tests/bench/fleet/filing.h"

#include "server/ingest/check.h"
#include "server/store/bundles.h"
#include "server/store/database.h"
#include "server/store/sampling.h"
#include "tests/bench/fleet/stopwatch.h"

enum { MOST_NODES = 100 };

int64_t filing_count(const struct fleet_load *load)
{
    struct database *database = NULL;
    int64_t count = 0;
    assert_ok(database_open(load_store_path(load->state), false, &database));
    assert_ok(database_number(database, "SELECT count(*) FROM sample", NULL, &count));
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
    struct reported_samples samples = {node->name, report.counters, checked.outlines,
                                       report.n_counters};
    assert_ok(store_add_samples(tx, &arena, &samples, &unknown));
    assert_int_equal(unknown.count, 0);
}

/// Until the node has filed a whole round, and the next lacks only its last report. Returns one of
/// its processes.
static int64_t fill_bundles(struct store *store, struct cast *cast, size_t index,
                            struct filing *filing)
{
    const struct synthetic_node *node = &cast->nodes[index];
    struct heap_take take;
    struct transaction tx;
    struct bundle next;
    assert_ok(cast_take(cast, index, 0, &take));
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_begin_bundle(&tx, node->name, &next));
    int64_t step = (lh_now_unix_ms() - node->first_unix_ms) / node->interval_ms + 2;
    for (int left = 3 * BUNDLE_PLACES - 1 - next.place; left > 0; left--)
        report_counters(&tx, node, step++, &take);

    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    waiting_samples waiting = {0};
    assert_ok(store_list_bundled(&tx, &arena, node->name, &waiting));
    assert_true(waiting.count >= BUNDLE_PLACES - 1);
    filing->reports += BUNDLE_PLACES - 1;
    filing->samples += (int64_t)waiting.count;
    assert_ok(transaction_commit(&tx));
    return waiting.items[0].process;
}

struct filing filing_measure(struct fleet_load *load)
{
    struct cast *cast = &load->stage.cast;
    struct filing filing = {0};
    size_t count = LH_MIN(cast->plan.nodes, MOST_NODES);
    int64_t processes[MOST_NODES];
    struct store *store = NULL;
    assert_ok(store_open(load_store_path(load->state), &store));
    for (size_t i = 0; i < count; i++)
        processes[i] = fill_bundles(store, cast, i * (cast->plan.nodes / count), &filing);
    // Closing makes a checkpoint, so the one that is timed has only the pages of filing.
    store_close(store);
    assert_ok(store_open(load_store_path(load->state), &store));
    filing.cpu_seconds -= thread_cpu_seconds();
    for (size_t i = 0; i < count; i++) {
        struct transaction tx;
        assert_ok(store_begin_write(store, &tx));
        assert_ok(store_file_waiting(&tx, processes[i]));
        assert_ok(transaction_commit(&tx));
    }
    store_close(store);
    filing.cpu_seconds += thread_cpu_seconds();
    return filing;
}
