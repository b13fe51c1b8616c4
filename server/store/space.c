#include "server/store/space.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/store/database/database.h"
#include "server/store/partitions.h"

enum { SAMPLED_BYTES = 16 * LH_MIB, LEAST_WASTE_BYTES = 256 * LH_KIB };

// `overhead` is a row's header and other columns, and its entries in the indexes.
#define LARGE_TABLE(name, bytes, overhead, condition)                                              \
    {                                                                                              \
        name,                                                                                      \
            "SELECT CAST(sum(pg_relation_size(oid)) AS BIGINT) FROM pg_class WHERE oid = '" name   \
            "'::regclass OR oid IN (SELECT relid FROM pg_partition_tree('" name "'))",             \
            "SELECT CAST(sum(" bytes " + " #overhead ") AS BIGINT) FROM " name                     \
            " TABLESAMPLE SYSTEM (100.0 / $1)" condition                                           \
    }
#define BODY "pg_column_size(body)"
#define IN_TIMES " WHERE time_ms >= $2 AND time_ms < $3"

static const struct large_table {
    const char *name, *heap_bytes, *sampled_bytes;
} large_tables[] = {
    LARGE_TABLE("snapshot", BODY, 260, IN_TIMES),
    LARGE_TABLE("sample", BODY, 138, IN_TIMES),
    LARGE_TABLE("node_sample", BODY, 118, IN_TIMES),
    LARGE_TABLE("bundle", "pg_column_size(head) + " BODY, 76, ""),
    LARGE_TABLE("gauge", "56", 50, ""),
    LARGE_TABLE("symbol_piece", BODY, 100, ""),
    LARGE_TABLE("stack", BODY " + coalesce(pg_column_size(file_frames), 0)", 100, ""),
    LARGE_TABLE("location", "coalesce(" BODY ", 0)", 90, ""),
    LARGE_TABLE("process", "pg_column_size(process.*)", 160, ""),
};

/// The times matter only where the table is partitioned, and `heap_bytes` is of those partitions.
static struct lh_error *add_live_bytes(struct transaction *tx, const struct large_table *table,
                                       int64_t heap_bytes, int64_t from_unix_ms, int64_t to_unix_ms,
                                       int64_t *bytes)
{
    int64_t one_in = 1 + heap_bytes / SAMPLED_BYTES, sampled_bytes = 0;
    LH_TRY(database_number(
        tx->database, table->sampled_bytes,
        SQL_VALUES(sql_number(one_in), sql_number(from_unix_ms), sql_number(to_unix_ms)),
        &sampled_bytes));
    *bytes += sampled_bytes * one_in;
    return NULL;
}

static struct lh_error *estimate(struct transaction *tx, int64_t *used_bytes)
{
    for (size_t i = 0; i < LH_COUNT(large_tables); i++) {
        int64_t heap_bytes = 0;
        LH_TRY(database_number(tx->database, large_tables[i].heap_bytes, NULL, &heap_bytes));
        LH_TRY(add_live_bytes(tx, &large_tables[i], heap_bytes, 0, INT64_MAX, used_bytes));
    }
    return NULL;
}

struct lh_error *store_measure_binaries(struct transaction *tx, int64_t *bytes)
{
    *bytes = 0;
    return database_number(tx->database, "SELECT sum(length(body)) FROM symbol_piece", NULL, bytes);
}

struct lh_error *store_measure(struct transaction *tx, struct store_space *space)
{
    *space = (struct store_space){0};
    LH_TRY(store_measure_binaries(tx, &space->binary_bytes));
    if (database_dialect(tx->database) == DIALECT_POSTGRESQL)
        return estimate(tx, &space->used_bytes);
    LH_TRY(store_size(tx, &space->used_bytes));
    LH_TRY(database_number(
        tx->database,
        "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        "  WHERE (SELECT auto_vacuum FROM pragma_auto_vacuum) = 2",
        NULL, &space->free_bytes));
    space->used_bytes -= space->free_bytes;
    return NULL;
}

struct lh_error *store_shrink(struct store *store)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    // The file is cut at a checkpoint, which must come while this is still the writer.
    return database_script(tx.database, "PRAGMA incremental_vacuum(256); COMMIT;"
                                        "PRAGMA wal_checkpoint(PASSIVE)");
}

/// Lowers `*span` to that of the table's oldest partition that is worth rewriting.
static struct lh_error *find_hollow(struct transaction *tx, const struct large_table *table,
                                    int64_t *span)
{
    for (int64_t after = -1;;) {
        struct rows rows = database_query(
            tx->database,
            "SELECT span, pg_relation_size(oid), pg_total_relation_size(oid) FROM"
            "  (SELECT oid, substring(relname from '_([0-9]+)$')::bigint AS span FROM pg_class"
            "    JOIN pg_inherits ON oid = inhrelid"
            "    WHERE inhparent = to_regclass(encode($1, 'escape'))) AS partitions"
            "  WHERE span > $2 AND span < $3 ORDER BY span LIMIT 1",
            SQL_VALUES(sql_text(table->name), sql_number(after), sql_number(*span)));
        if (!rows_next(&rows))
            return rows_finish(&rows);
        after = rows_number(&rows);
        int64_t heap_bytes = rows_number(&rows), file_bytes = rows_number(&rows), live_bytes = 0;
        LH_TRY(rows_finish(&rows));
        LH_TRY(add_live_bytes(tx, table, heap_bytes, after * STORE_PARTITION_MS,
                              (after + 1) * STORE_PARTITION_MS, &live_bytes));
        if (file_bytes > 2 * live_bytes + LEAST_WASTE_BYTES) {
            *span = after;
            return NULL;
        }
    }
}

static struct lh_error *rewrite(struct store *store, const char *table, int64_t span)
{
    char script[64];
    snprintf(script, sizeof script, "VACUUM FULL %s_%" PRId64, table, span);
    struct database *database = NULL;
    LH_TRY(store_connect(store, &database));
    // It must end before the driver gives up on it, or it would go on holding its lock.
    struct lh_error *err =
        database_script(database, "SET lock_timeout = '2s'; SET statement_timeout = '4min'");
    if (!err)
        err = database_script(database, script);
    database_close(database);
    return lh_error_wrap(err, "%s", script);
}

struct lh_error *store_compact(struct store *store, int64_t max_bytes, int64_t now_unix_ms,
                               bool *has_compacted)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    int64_t file_bytes = 0, span = now_unix_ms / STORE_PARTITION_MS;
    LH_TRY(store_begin_read(store, &tx));
    LH_TRY(store_size(&tx, &file_bytes));
    const char *table = NULL;
    for (size_t i = 0; file_bytes > max_bytes && i < LH_COUNT(large_tables); i++) {
        int64_t later_span = span;
        LH_TRY(find_hollow(&tx, &large_tables[i], &span));
        if (span < later_span)
            table = large_tables[i].name;
    }
    transaction_end(&tx);
    if (table)
        LH_TRY(rewrite(store, table, span));
    *has_compacted = table != NULL;
    return NULL;
}
