#include "server/store/space.h"

#include "server/store/database.h"

enum { SAMPLED_BYTES = 16 * LH_MIB };

// `overhead` is a row's header and other columns, and its entries in the indexes.
#define LARGE_TABLE(name, bytes, overhead)                                                         \
    {                                                                                              \
        "SELECT CAST(sum(pg_relation_size(oid)) AS BIGINT) FROM pg_class WHERE oid = '" name       \
        "'::regclass OR oid IN (SELECT relid FROM pg_partition_tree('" name "'))",                 \
            "SELECT CAST(sum(" bytes " + " #overhead ") AS BIGINT) FROM " name                     \
            " TABLESAMPLE SYSTEM (100.0 / $1)"                                                     \
    }
#define BODY "pg_column_size(body)"

static const struct large_table {
    const char *heap_bytes, *sampled_bytes;
} large_tables[] = {
    LARGE_TABLE("snapshot", BODY, 260),
    LARGE_TABLE("sample", BODY, 130),
    LARGE_TABLE("node_sample", BODY, 110),
    LARGE_TABLE("module_piece", BODY, 100),
    LARGE_TABLE("stack", BODY, 100),
    LARGE_TABLE("location", "coalesce(" BODY ", 0)", 90),
    LARGE_TABLE("process", "pg_column_size(process.*)", 160),
};

static struct lh_error *estimate(struct transaction *tx, int64_t *used_bytes)
{
    for (size_t i = 0; i < LH_COUNT(large_tables); i++) {
        int64_t heap_bytes = 0, sampled_bytes = 0;
        LH_TRY(database_number(tx->database, large_tables[i].heap_bytes, NULL, &heap_bytes));
        int64_t one_in = 1 + heap_bytes / SAMPLED_BYTES;
        LH_TRY(database_number(tx->database, large_tables[i].sampled_bytes,
                               SQL_VALUES(sql_number(one_in)), &sampled_bytes));
        *used_bytes += sampled_bytes * one_in;
    }
    return NULL;
}

struct lh_error *store_measure(struct transaction *tx, struct store_space *space)
{
    *space = (struct store_space){0};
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
