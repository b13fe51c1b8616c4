#include "tests/server/retention/rig.h"

#include "server/ingest/report.h"
#include "server/store/counters/bundles.h"
#include "server/store/database/database.h"
#include "server/store/nodes.h"
#include "server/store/retention.h"

enum { MOST_STEPS = 10000 };

static struct rig the_rig;

static int64_t fake_boot_ms(void)
{
    return the_rig.now_unix_ms - the_rig.leap_ms;
}

struct rig *rig_open(const char *location, struct retention_policy policy, int64_t now_unix_ms)
{
    the_rig = (struct rig){.location = location,
                           .job = {.wanted = policy, .boot_clock = fake_boot_ms},
                           .now_unix_ms = now_unix_ms};
    assert_ok(store_open(location, &the_rig.store));
    return &the_rig;
}

void rig_close(struct rig *rig)
{
    rig_commit(rig);
    store_close(rig->store);
}

static struct transaction *writing(struct rig *rig)
{
    if (!rig->tx.database)
        assert_ok(store_begin_write(rig->store, &rig->tx));
    return &rig->tx;
}

void rig_commit(struct rig *rig)
{
    if (rig->tx.database)
        assert_ok(transaction_commit(&rig->tx));
}

void rig_greet(struct rig *rig, const char *node)
{
    Lh__Hello hello = LH__HELLO__INIT;
    hello.version = LH_VERSION;
    hello.boot = "boot";
    assert_ok(store_greet_node(writing(rig), node, &hello, rig->now_unix_ms));
}

Lh__Ack rig_ingest(struct rig *rig, struct lh_arena *arena, const char *node, Lh__Report *report)
{
    struct checked_report checked;
    Lh__Ack ack = LH__ACK__INIT;
    assert_ok(report_check(arena, node, report, &checked));
    assert_ok(store_read_retention_clock(writing(rig), &checked.retention_unix_ms));
    assert_ok(report_store(writing(rig), arena, &checked, rig->now_unix_ms, &ack));
    return ack;
}

struct lh_error *rig_run_job(struct rig *rig)
{
    atomic_bool is_stopping = false;
    struct job_context context = {
        .own = &rig->job, .store = rig->store, .is_stopping = &is_stopping};
    for (int steps = 0; steps < MOST_STEPS; steps++) {
        int64_t next_unix_ms = rig->now_unix_ms + LH_MINUTE_MS;
        LH_TRY(retention_step(&context, rig->now_unix_ms, &next_unix_ms));
        if (next_unix_ms > rig->now_unix_ms + 2 * LH_SECOND_MS)
            return NULL;
    }
    return lh_error_new(LH_FAILED, "the job never comes to rest");
}

void rig_settle(struct rig *rig)
{
    rig_commit(rig);
    assert_ok(rig_run_job(rig));
}

int64_t rig_number(struct rig *rig, const char *sql)
{
    int64_t number = 0;
    assert_ok(database_number(writing(rig)->database, sql, NULL, &number));
    rig_commit(rig);
    return number;
}

int64_t rig_count_waiting(struct rig *rig, const char *node)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    stored_samples list = {0};
    struct bundle next;
    assert_ok(store_begin_bundle(writing(rig), node, &next));
    assert_ok(store_list_bundled(writing(rig), &arena, next.node, ALL_PLACES, &list));
    rig_commit(rig);
    return (int64_t)list.count;
}
