// Random orders of reports, resends, restarts and removals, held against a plain table of samples.
#include "base/hash.h"
#include "server/ingest/report.h"
#include "server/store/collection.h"
#include "server/store/counters/filing.h"
#include "server/store/counters/import_samples.h"
#include "server/store/counters/samples.h"
#include "server/store/database/database.h"
#include "server/store/imports.h"
#include "server/store/nodes.h"
#include "tests/server/site.h"

enum { OWNERS = 5, STEPS = 400, TIMES = 3 * STEPS, CLOCK_STEP_BACK = 8 };

/// The first is the node, whose key is 0. A size of 0 is none.
struct owner {
    uint64_t key;
    int64_t sizes[TIMES], latest_size;
};

static struct world {
    const char *location;
    struct store *store;
    struct transaction tx;
    struct directories directories[2]; // of the usual server, and another
    uint64_t dice, last_key;
    int64_t clock_ms, last_size;
    struct owner owners[OWNERS];
} world;

static int64_t roll(int64_t sides)
{
    return (int64_t)(lh_hash_mix(++world.dice) % (uint64_t)sides);
}

static void open_store(void)
{
    assert_ok(store_open(world.location, &world.store));
    assert_ok(store_begin_write(world.store, &world.tx));
}

static void close_store(void)
{
    assert_ok(transaction_commit(&world.tx));
    store_close(world.store);
}

static struct sample_owner stored_owner(const struct owner *owner)
{
    struct process_tail tail = {0};
    if (owner->key)
        assert_ok(store_find_tail(&world.tx, "node", owner->key, &tail));
    return (struct sample_owner){tail.id, owner->key ? NULL : "node"};
}

static void note(struct owner *owner, int64_t time_ms, int64_t size)
{
    if (!owner->sizes[time_ms])
        owner->sizes[time_ms] = owner->latest_size = size;
}

static void ingest(Lh__Report *report, bool is_busy)
{
    struct checked_report checked;
    assert_ok(report_check(test_arena(), "node", report, &checked));
    checked.directories = is_busy ? &world.directories[!roll(8)] : NULL;
    assert_ok(report_store(&world.tx, test_arena(), &checked, 1, &(Lh__Ack)LH__ACK__INIT));
}

static struct lh_sample sample_of(const struct owner *owner, int64_t size)
{
    struct lh_sample sample = {0};
    lh_sample_add(&sample, owner->key ? LH_COUNTER_PRIVATE : LH_COUNTER_NODE_AVAILABLE, size);
    return sample;
}

static Lh__Report *sample_some(void)
{
    Lh__Report *report = report_new();
    world.clock_ms += roll(40) ? 1 + roll(2) : -LH_MIN(CLOCK_STEP_BACK, world.clock_ms - 1);
    for (struct owner *owner = world.owners; owner < world.owners + OWNERS; owner++) {
        for (int64_t copies = roll(100) ? roll(4) != 0 : 2; copies--;) {
            struct lh_sample sample = sample_of(owner, ++world.last_size);
            report_add_sample(report, owner->key, world.clock_ms, &sample);
            note(owner, world.clock_ms, world.last_size);
        }
    }
    return report;
}

/// With `former_key` it is a process that has gained a probe.
static void start(struct owner *owner, uint64_t former_key, bool is_busy)
{
    Lh__Report *report = report_new();
    owner->key = ++world.last_key;
    owner->latest_size = 0;
    Lh__ProcessReport *process = report_add_process(report, owner->key, 1, "shop");
    process->has_former_key = (process->former_key = former_key) != 0;
    ingest(report, is_busy);
}

static void forget(struct owner *owner)
{
    struct upkeep ended = {.owner = stored_owner(owner), .life.ended_unix_ms = 1};
    assert_ok(database_run(world.tx.database, "UPDATE process SET ended_ms = 1 WHERE id = $1",
                           SQL_VALUES(sql_number(ended.owner.process))));
    assert_ok(store_forget_process(&world.tx, &ended));
    *owner = (struct owner){0};
}

/// As from a log whose times are ahead of the agent that joins later.
static void import_to_node(int64_t time_ms)
{
    struct lh_sample sample = sample_of(world.owners, ++world.last_size);
    struct lh_bytes body;
    assert_ok(lh_sample_pack(test_arena(), &sample, &body));
    ProtobufCBinaryData given = lh_pb_of_bytes(body);
    Lh__FileSamples samples = {
        .n_times_unix_ms = 1, .times_unix_ms = &time_ms, .n_bodies = 1, .bodies = &given};
    assert_ok(store_add_imported_node(&world.tx, "node", &(bool){false}));
    assert_ok(store_import_samples(&world.tx, stored_owner(world.owners), NULL, &samples,
                                   &(struct sample_tally){0}));
    note(world.owners, time_ms, world.last_size);
}

static void check_samples(const struct owner *owner, struct time_range range)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_counters counters = {0};
    struct sample_owner stored = stored_owner(owner);
    assert_ok(store_load_samples(&world.tx, stored, range, TIMES, &arena, &counters));
    struct lh_series series =
        counters.series.count ? *counters.series.items : (struct lh_series){0};
    size_t count = 0;
    int64_t last_ms = 0, found_ms;
    for (int64_t time_ms = range.since_unix_ms; time_ms <= range.until_unix_ms; time_ms++) {
        if (!owner->sizes[time_ms])
            continue;
        assert_true(count < series.points.count);
        assert_int_equal(series.points.items[count].time_unix_ms, last_ms = time_ms);
        assert_int_equal(series.points.items[count++].value, owner->sizes[time_ms]);
    }
    assert_int_equal(series.points.count, count);
    assert_ok(store_find_last_sample(&world.tx, stored, range, &found_ms));
    assert_int_equal(found_ms, last_ms);
}

static void check(const struct owner *owner)
{
    int64_t until_ms = roll(2) ? TIMES - 1 : roll(world.clock_ms + 1);
    check_samples(owner, (struct time_range){roll(2) * roll(until_ms + 1), until_ms});
    if (!owner->key)
        return;
    stored_processes list = {0};
    assert_ok(store_get_process(&world.tx, test_arena(), stored_owner(owner).process, &list));
    assert_ok(store_refresh_sizes(&world.tx, &list));
    assert_int_equal(list.items[0].shown.private_bytes, owner->latest_size);
}

static void disturb(Lh__Report *earlier, bool is_busy)
{
    struct owner *process = &world.owners[1 + roll(OWNERS - 1)];
    switch (roll(5)) {
    case 0:
        ingest(earlier, is_busy);
        break;
    case 1:
        close_store();
        open_store();
        break;
    case 2:
        forget(process);
        start(process, 0, is_busy);
        break;
    case 3:
        start(process, process->key, is_busy);
        break;
    default:
        assert_ok(store_file_waiting(&world.tx, stored_owner(process).process));
    }
}

/// Calm runs fill all the places of a node's bundles; wild ones disturb them at every stage.
static void run(uint64_t seed, int64_t calm_steps)
{
    world = (struct world){.location = test_store_location(), .dice = seed << 32, .clock_ms = 1};
    open_store();
    import_to_node(STEPS / 10);
    assert_ok(store_add_node(&world.tx, "node", &(bool){false}));
    for (size_t i = 1; i < OWNERS; i++)
        start(&world.owners[i], 0, true);
    Lh__Report *reports[STEPS];
    bool is_busy = true;
    for (int64_t step = 0; step < STEPS; step++) {
        is_busy ^= !roll(is_busy ? 4 * calm_steps : calm_steps);
        ingest(reports[step] = sample_some(), is_busy);
        if (!roll(calm_steps))
            disturb(reports[step - roll(LH_MIN(step + 1, MOST_UNPOSTED))], is_busy);
        check(&world.owners[roll(OWNERS)]);
    }
    for (size_t i = 0; i < OWNERS; i++)
        check_samples(&world.owners[i], (struct time_range){0, TIMES - 1});
    close_store();
    for (size_t i = 0; i < LH_COUNT(world.directories); i++)
        directories_deinit(&world.directories[i]);
}

TEST(each_sample_is_stored_once_and_sizes_are_the_latest_in_any_order_of_events)
{
    for (int seed = 1; seed <= test_rounds(2, 40); seed++)
        run((uint64_t)seed, seed % 2 ? 4 : 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            each_sample_is_stored_once_and_sizes_are_the_latest_in_any_order_of_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
