#include "server/store/partitions.h"

#include <inttypes.h>

#include "base/vector.h"
#include "server/store/counters/strip.h"
#include "server/store/database/database.h"
#include "server/store/thinning.h"

enum { MOST_PAST_SPANS = 27 };

_Static_assert(STORE_PARTITION_MS % STRIP_SPAN_MS == 0, "no strip crosses into another partition");

// Partition N of a table is named TABLE_N, and has the Nth span since 1970.
static const struct table {
    const char *name, *select_stray_spans;
} tables[] = {
#define TABLE(name)                                                                                \
    {                                                                                              \
        name, "SELECT DISTINCT time_ms / $1 FROM " name "_other"                                   \
    }
    TABLE("snapshot"), TABLE("sample"), TABLE("node_sample")};

typedef LH_VECTOR(int64_t) spans;

static struct lh_error *read_spans(struct transaction *tx, struct lh_arena *arena, const char *sql,
                                   struct sql_value value, spans *list)
{
    LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, sql, SQL_VALUES(value));
    while (rows_next(&rows))
        LH_TRY_ALLOC(LH_PUSH(arena, list, rows_number(&rows)));
    return rows_finish(&rows);
}

/// Oldest first.
static struct lh_error *list_partitions(struct transaction *tx, struct lh_arena *arena,
                                        const struct table *table, spans *list)
{
    return read_spans(tx, arena,
                      "SELECT substring(relname from '_([0-9]+)$')::bigint FROM pg_inherits"
                      "  JOIN pg_class ON oid = inhrelid WHERE relname ~ '_[0-9]+$'"
                      "  AND inhparent = to_regclass(encode($1, 'escape')) ORDER BY 1",
                      sql_text(table->name), list);
}

static bool has_span(const spans *list, int64_t span)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == span)
            return true;
    return false;
}

/// Runs `script` unless the partition is as it should be, which another server may have seen to.
static struct lh_error *change(struct transaction *tx, const struct table *table, int64_t span,
                               bool should_exist, const char *script)
{
    LH_TRY_ALLOC(script);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    spans existing = {0};
    LH_TRY(list_partitions(tx, &arena, table, &existing));
    if (has_span(&existing, span) == should_exist)
        return NULL;
    // All other writers wait meanwhile. Autovacuum gives way after a second.
    LH_TRY(database_script(tx->database, "SET LOCAL lock_timeout = '2s'"));
    return lh_error_wrap(database_script(tx->database, script), "%s partition %s_%" PRId64,
                         should_exist ? "making" : "dropping", table->name, span);
}

static struct lh_error *make_partition(struct transaction *tx, const struct table *table,
                                       int64_t span)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    return change(
        tx, table, span, true,
        lh_arena_printf(&arena,
                        "LOCK TABLE %1$s_other; CREATE TABLE %1$s_%2$" PRId64 " (LIKE %1$s);"
                        "WITH moved AS (DELETE FROM %1$s_other"
                        "  WHERE time_ms >= %3$" PRId64 " AND time_ms < %4$" PRId64 " RETURNING *)"
                        "  INSERT INTO %1$s_%2$" PRId64 " SELECT * FROM moved;"
                        "ALTER TABLE %1$s ATTACH PARTITION %1$s_%2$" PRId64
                        "  FOR VALUES FROM (%3$" PRId64 ") TO (%4$" PRId64 ")",
                        table->name, span, span * STORE_PARTITION_MS,
                        (span + 1) * STORE_PARTITION_MS));
}

struct lh_error *store_make_partitions_at(struct transaction *tx, int64_t unix_ms)
{
    for (size_t i = 0; store_is_shared(tx->store) && i < LH_COUNT(tables); i++)
        LH_TRY(make_partition(tx, &tables[i], unix_ms / STORE_PARTITION_MS));
    return NULL;
}

/// One table to a transaction, so that it cannot deadlock with a query that reads several.
static struct lh_error *make_partitions_of(struct store *store, const struct table *table,
                                           int64_t now_span)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    spans existing = {0}, strays = {0};
    LH_TRY(store_begin_read(store, &tx));
    LH_TRY(list_partitions(&tx, &arena, table, &existing));
    LH_TRY(read_spans(&tx, &arena, table->select_stray_spans, sql_number(STORE_PARTITION_MS),
                      &strays));
    transaction_end(&tx);
    for (int64_t span = now_span + 1; span >= LH_MAX(now_span - MOST_PAST_SPANS, 0); span--) {
        if (span >= now_span ? has_span(&existing, span) : !has_span(&strays, span))
            continue;
        LH_TRY(store_begin_write(store, &tx));
        LH_TRY(make_partition(&tx, table, span));
        LH_TRY(transaction_commit(&tx));
    }
    return NULL;
}

struct lh_error *store_make_partitions(struct store *store, int64_t now_unix_ms)
{
    for (size_t i = 0; store_is_shared(store) && i < LH_COUNT(tables); i++)
        LH_TRY(make_partitions_of(store, &tables[i], now_unix_ms / STORE_PARTITION_MS));
    return NULL;
}

// For each process's last keyframe in partition %1$s_%2$d, the deltas up to its next keyframe. A
// process that is left with no base has its next delta refused, and is asked for a keyframe.
#define LAST_KEYFRAMES                                                                             \
    "(SELECT process, max(age_ms) AS age_ms FROM %1$s_%2$" PRId64                                  \
    "  WHERE age_ms = keyframe_age_ms GROUP BY process) AS last"
#define DELETE_ORPHANS                                                                             \
    "UPDATE tail SET last_row_count = -1 FROM " LAST_KEYFRAMES                                     \
    "  WHERE tail.process = last.process AND last_keyframe_age_ms = last.age_ms;"                  \
    "DELETE FROM snapshot USING " LAST_KEYFRAMES " WHERE snapshot.process = last.process"          \
    "  AND snapshot.age_ms > last.age_ms AND snapshot.keyframe_age_ms = last.age_ms"               \
    "  AND snapshot.age_ms < coalesce((SELECT age_ms FROM snapshot AS later"                       \
    "    WHERE later.process = last.process AND later.age_ms > last.age_ms"                        \
    "    AND later.age_ms = later.keyframe_age_ms ORDER BY age_ms LIMIT 1), 1::bigint << 62);"
#define DROP "LOCK TABLE ONLY %1$s; DROP TABLE %1$s_%2$" PRId64

static struct lh_error *drop_partitions_of(struct store *store, const struct table *table,
                                           int64_t before_span, int64_t *dropped)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    spans existing = {0};
    LH_TRY(store_begin_read(store, &tx));
    LH_TRY(list_partitions(&tx, &arena, table, &existing));
    transaction_end(&tx);
    bool has_deltas = strcmp(table->name, "snapshot") == 0;
    for (size_t i = 0; i < existing.count && existing.items[i] < before_span; i++) {
        LH_TRY(store_begin_write(store, &tx));
        int64_t imported_unix_ms = INT64_MAX;
        LH_TRY(store_find_earliest_imported(&tx, &imported_unix_ms));
        if (imported_unix_ms / STORE_PARTITION_MS <= existing.items[i])
            break;
        LH_TRY(change(&tx, table, existing.items[i], false,
                      lh_arena_printf(&arena, has_deltas ? DELETE_ORPHANS DROP : DROP, table->name,
                                      existing.items[i])));
        LH_TRY(transaction_commit(&tx));
        ++*dropped;
    }
    return NULL;
}

struct lh_error *store_drop_partitions(struct store *store, int64_t before_unix_ms,
                                       int64_t *dropped)
{
    for (size_t i = 0; store_is_shared(store) && i < LH_COUNT(tables); i++)
        LH_TRY(drop_partitions_of(store, &tables[i], before_unix_ms / STORE_PARTITION_MS, dropped));
    return NULL;
}
