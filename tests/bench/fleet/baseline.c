#include "tests/bench/fleet/baseline.h"

#include <sqlite3.h>
#include <stdio.h>

#include "tests/bench/fleet/stopwatch.h"
#include "tests/support/check.h"

enum { REPORTS_A_COMMIT = 256 };

struct blob {
    int64_t owner, time_unix_ms;
    ProtobufCBinaryData body;
};

struct inserting {
    struct cast *cast;
    sqlite3 *sqlite;
    sqlite3_stmt *insert;
    struct lh_map owners; // numbered as they come, as a store would
    struct lh_arena arena;
    LH_VECTOR(struct blob) blobs; // of the next commit
    struct baseline total;
};

static void run(sqlite3 *sqlite, const char *sql)
{
    if (sqlite3_exec(sqlite, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(sqlite));
}

static void commit(struct inserting *inserting)
{
    double began = thread_cpu_seconds();
    run(inserting->sqlite, "BEGIN");
    for (size_t i = 0; i < inserting->blobs.count; i++) {
        const struct blob *blob = &inserting->blobs.items[i];
        sqlite3_bind_int64(inserting->insert, 1, blob->owner);
        sqlite3_bind_int64(inserting->insert, 2, blob->time_unix_ms);
        sqlite3_bind_blob64(inserting->insert, 3, blob->body.data, blob->body.len, SQLITE_STATIC);
        assert_int_equal(sqlite3_step(inserting->insert), SQLITE_DONE);
        sqlite3_reset(inserting->insert);
    }
    run(inserting->sqlite, "COMMIT");
    inserting->total.cpu_seconds += thread_cpu_seconds() - began;
    inserting->blobs.count = 0;
    lh_arena_deinit(&inserting->arena);
}

static void add_blob(struct inserting *inserting, uint64_t key, int64_t time_unix_ms,
                     ProtobufCBinaryData body)
{
    struct lh_map_entry *owner = lh_map_insert(&inserting->owners, key);
    assert_non_null(owner);
    owner->number = owner->number ? owner->number : inserting->owners.count;
    assert_true(LH_PUSH(NULL, &inserting->blobs,
                        (struct blob){(int64_t)owner->number, time_unix_ms, body}));
    inserting->total.blobs++;
    inserting->total.bytes += (int64_t)body.len;
}

static void add_report(struct inserting *inserting, size_t node, int64_t step)
{
    Lh__Report report;
    assert_ok(cast_report(inserting->cast, node, step, &inserting->arena, &report));
    int64_t time_unix_ms = node_time_unix_ms(&inserting->cast->nodes[node], step);
    add_blob(inserting, report.snapshots[0]->process, time_unix_ms, report.snapshots[0]->body);
    for (size_t i = 0; i < report.n_counters; i++) {
        const Lh__CounterReport *counters = report.counters[i];
        add_blob(inserting, counters->has_process ? counters->process : node, time_unix_ms,
                 counters->body);
    }
    if (++inserting->total.reports % REPORTS_A_COMMIT == 0)
        commit(inserting);
}

/// Reports are numbered in the order of their times: by step, and then by node.
static void insert_until(struct inserting *inserting, size_t *next, int64_t until_unix_ms)
{
    const struct cast *cast = inserting->cast;
    for (;; ++*next) {
        size_t node = *next % cast->plan.nodes;
        int64_t step = (int64_t)(*next / cast->plan.nodes);
        if (node_time_unix_ms(&cast->nodes[node], step) >= until_unix_ms)
            break;
        add_report(inserting, node, step);
    }
    commit(inserting);
}

struct baseline baseline_measure(struct cast *cast, int64_t since_unix_ms, bool is_indexed)
{
    struct inserting inserting = {.cast = cast};
    const char *path = test_text("%s/bare.db", test_folder());
    assert_int_equal(
        sqlite3_open_v2(path, &inserting.sqlite,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL),
        SQLITE_OK);
    run(inserting.sqlite, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                          "CREATE TABLE blob (owner INTEGER, time_ms INTEGER, body BLOB)");
    if (is_indexed)
        run(inserting.sqlite, "CREATE INDEX blob_by_owner ON blob (owner, time_ms)");
    assert_int_equal(sqlite3_prepare_v2(inserting.sqlite, "INSERT INTO blob VALUES (?, ?, ?)", -1,
                                        &inserting.insert, NULL),
                     SQLITE_OK);
    size_t next = 0;
    insert_until(&inserting, &next, since_unix_ms);
    inserting.total = (struct baseline){0};
    insert_until(&inserting, &next, since_unix_ms + cast->plan.interval_ms);
    sqlite3_finalize(inserting.insert);
    assert_int_equal(sqlite3_close(inserting.sqlite), SQLITE_OK);
    assert_int_equal(remove(path), 0);
    lh_map_deinit(&inserting.owners);
    free(inserting.blobs.items);
    return inserting.total;
}
