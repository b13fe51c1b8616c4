#include "server/store/restore.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/vector.h"
#include "server/store/database/database.h"
#include "server/store/partitions.h"
#include "server/store/schema.h"

enum { MOST_COLUMNS = 64 };

struct table {
    const char *name, *columns, *places;
    const char *counter; // the column that numbers itself, if any
    size_t width;
    struct sql_value values[MOST_COLUMNS + 1]; // with the type of each column
};

struct restoring {
    // Connections remember statements by address, so those made here must outlive them.
    struct lh_arena texts;
    struct database *source;
    struct store *store;
    struct transaction tx;
    LH_VECTOR(struct table) tables;
};

static void restoring_deinit(struct restoring *restoring)
{
    database_close(restoring->source);
    transaction_end(&restoring->tx);
    store_close(restoring->store);
    lh_arena_deinit(&restoring->texts);
}

static struct lh_error *open_source(struct restoring *restoring, const char *path)
{
    LH_TRY(database_open(path, false, &restoring->source));
    LH_TRY(database_script(restoring->source, "BEGIN"));
    int64_t number = 0;
    LH_TRY(lh_error_wrap(
        database_number(restoring->source, "SELECT max(number) FROM migration", NULL, &number),
        "it is not a store of leakhound, or is damaged"));
    if (number == schema_number())
        return NULL;
    return lh_error_new(LH_UNSUPPORTED,
                        "it has schema %" PRId64 ", and this release has %" PRId64
                        "; restore it with the release that made it, and then upgrade",
                        number, schema_number());
}

struct lh_error *store_check_backup(const char *path)
{
    LH_AUTO(restoring_deinit) struct restoring restoring = {0};
    LH_TRY(open_source(&restoring, path));
    struct rows rows = database_query(restoring.source, "PRAGMA quick_check(1)", NULL);
    const char *finding = rows_next(&rows) ? rows_text(&rows, &restoring.texts) : NULL;
    LH_TRY(lh_error_wrap(rows_finish(&rows), "it is damaged"));
    if (!finding || strcmp(finding, "ok") != 0)
        return lh_error_new(LH_MALFORMED, "it is damaged: %s", finding ? finding : "");
    return NULL;
}

/// Names come from the file and go into statements.
static struct lh_error *check_name(const char *name)
{
    LH_TRY_ALLOC(name);
    if (*name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return NULL;
    return lh_error_new(LH_MALFORMED, "'%s' is no table or column of leakhound", name);
}

static struct lh_error *read_columns(struct restoring *restoring, struct table *table)
{
    struct lh_arena *texts = &restoring->texts;
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(restoring->source,
                                      "SELECT name, type = 'INTEGER', type = 'TEXT', type = "
                                      "'BLOB', pk FROM pragma_table_info($1)",
                                      SQL_VALUES(sql_text(table->name)));
    table->columns = table->places = "";
    while (rows_next(&rows)) {
        const char *name = rows_text(&rows, texts), *comma = table->width ? ", " : "";
        LH_TRY(check_name(name));
        bool is_number = rows_number(&rows), is_text = rows_number(&rows);
        bool is_blob = rows_number(&rows);
        if (table->width == MOST_COLUMNS || !(is_number || is_text || is_blob))
            return lh_error_new(LH_UNSUPPORTED, "cannot copy %s.%s", table->name, name);
        if (rows_number(&rows) == 1 && is_number)
            table->counter = name;
        table->values[table->width++].type = is_number ? SQL_NUMBER : is_text ? SQL_TEXT : SQL_BLOB;
        table->columns = lh_arena_printf(texts, "%s%s%s", table->columns, comma, name);
        table->places = lh_arena_printf(texts, "%s%s$%zu", table->places, comma, table->width);
        LH_TRY_ALLOC(table->columns && table->places);
    }
    return rows_finish(&rows);
}

static struct lh_error *read_tables(struct restoring *restoring)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(restoring->source,
                                      "SELECT name FROM sqlite_schema WHERE type = 'table'"
                                      "  AND name NOT GLOB 'sqlite_*' AND name <> 'migration'",
                                      NULL);
    while (rows_next(&rows)) {
        struct table table = {.name = rows_text(&rows, &restoring->texts)};
        LH_TRY(check_name(table.name));
        LH_TRY(read_columns(restoring, &table));
        LH_TRY_ALLOC(LH_PUSH(&restoring->texts, &restoring->tables, table));
    }
    return rows_finish(&rows);
}

/// Takes a text that lh_arena_printf may have failed to make.
static struct lh_error *ask_number(struct database *database, const char *sql, int64_t *number)
{
    LH_TRY_ALLOC(sql);
    return database_number(database, sql, NULL, number);
}

static struct lh_error *check_empty(struct restoring *restoring, const struct table *table)
{
    int64_t has_row = 0;
    LH_TRY(ask_number(restoring->tx.database,
                      lh_arena_printf(&restoring->texts, "SELECT 1 FROM %s LIMIT 1", table->name),
                      &has_row));
    if (!has_row)
        return NULL;
    return lh_error_new(LH_USAGE,
                        "the store to fill is not empty (it has rows in '%s'); give a new "
                        "--database or --state, on which no server has run",
                        table->name);
}

/// Rows of the default partition would have to be moved later, under a lock that stops ingest.
static struct lh_error *make_partitions(struct restoring *restoring, const struct table *table)
{
    struct database *target = restoring->tx.database;
    int64_t is_partitioned = 0, now_unix_ms = lh_now_unix_ms();
    LH_TRY(ask_number(target,
                      lh_arena_printf(&restoring->texts,
                                      "SELECT 1 FROM pg_partitioned_table"
                                      "  WHERE partrelid = CAST('%s' AS regclass)",
                                      table->name),
                      &is_partitioned));
    if (!is_partitioned)
        return NULL;
    const char *sql = lh_arena_printf(
        &restoring->texts, "SELECT DISTINCT time_ms / $1 FROM %s WHERE time_ms BETWEEN $2 AND $3",
        table->name);
    LH_TRY_ALLOC(sql);
    LH_AUTO(rows_deinit)
    struct rows spans = database_query(restoring->source, sql,
                                       SQL_VALUES(sql_number(STORE_PARTITION_MS),
                                                  sql_number(now_unix_ms - 730 * LH_DAY_MS),
                                                  sql_number(now_unix_ms)));
    while (rows_next(&spans))
        LH_TRY(store_make_partitions_at(&restoring->tx, rows_number(&spans) * STORE_PARTITION_MS));
    return rows_finish(&spans);
}

static struct lh_error *copy_rows(struct restoring *restoring, struct table *table, int64_t *count)
{
    struct lh_arena *texts = &restoring->texts;
    const char *select = lh_arena_printf(texts, "SELECT %s FROM %s", table->columns, table->name);
    const char *insert = lh_arena_printf(texts, "INSERT INTO %s (%s) VALUES (%s)", table->name,
                                         table->columns, table->places);
    LH_TRY_ALLOC(select && insert);
    LH_AUTO(rows_deinit) struct rows rows = database_query(restoring->source, select, NULL);
    for (; rows_next(&rows); ++*count) {
        for (struct sql_value *value = table->values; value->type != SQL_END; value++) {
            value->is_null = !rows_has_value(&rows);
            if (value->type == SQL_NUMBER)
                value->number = rows_number(&rows);
            else
                value->bytes = rows_blob(&rows);
        }
        LH_TRY(database_append(restoring->tx.database, insert, table->values));
    }
    return rows_finish(&rows);
}

/// The next id follows the last that was ever given, though its row may be gone.
static struct lh_error *carry_counter(struct restoring *restoring, const struct table *table)
{
    struct lh_arena *texts = &restoring->texts;
    struct database *target = restoring->tx.database;
    int64_t largest = 0, last_given = 0;
    LH_TRY(database_number(restoring->source, "SELECT seq FROM sqlite_sequence WHERE name = $1",
                           SQL_VALUES(sql_text(table->name)), &last_given));
    if (database_dialect(target) == DIALECT_SQLITE) {
        if (!last_given)
            return NULL;
        LH_TRY(database_run(target, "DELETE FROM sqlite_sequence WHERE name = $1",
                            SQL_VALUES(sql_text(table->name))));
        return database_run(target, "INSERT INTO sqlite_sequence VALUES ($1, $2)",
                            SQL_VALUES(sql_text(table->name), sql_number(last_given)));
    }
    LH_TRY(ask_number(restoring->source,
                      lh_arena_printf(texts, "SELECT max(%s) FROM %s", table->counter, table->name),
                      &largest));
    largest = LH_MAX(largest, last_given);
    if (largest < 1)
        return NULL;
    // A column with no sequence makes this NULL, and no error.
    return ask_number(
        target,
        lh_arena_printf(texts, "SELECT setval(pg_get_serial_sequence('%s', '%s'), %" PRId64 ")",
                        table->name, table->counter, largest),
        &largest);
}

static struct lh_error *copy_table(struct restoring *restoring, struct table *table,
                                   struct restored *restored)
{
    struct database *target = restoring->tx.database;
    if (database_dialect(target) == DIALECT_POSTGRESQL)
        LH_TRY(make_partitions(restoring, table));
    int64_t read = 0, stored = 0;
    LH_TRY(copy_rows(restoring, table, &read));
    LH_TRY(ask_number(target,
                      lh_arena_printf(&restoring->texts, "SELECT count(*) FROM %s", table->name),
                      &stored));
    if (stored != read)
        return lh_error_new(LH_FAILED, "%" PRId64 " of %" PRId64 " rows arrived", stored, read);
    restored->tables++;
    restored->rows += read;
    return table->counter ? carry_counter(restoring, table) : NULL;
}

struct lh_error *store_restore(const char *path, const char *location, struct restored *restored)
{
    LH_AUTO(restoring_deinit) struct restoring restoring = {0};
    LH_TRY(open_source(&restoring, path));
    LH_TRY(read_tables(&restoring));
    LH_TRY(store_open(location, &restoring.store));
    LH_TRY(store_begin_write(restoring.store, &restoring.tx));
    if (store_is_shared(restoring.store))
        LH_TRY(database_script(restoring.tx.database, // reading a large file takes its time
                               "SET LOCAL idle_in_transaction_session_timeout = 0"));
    for (size_t i = 0; i < restoring.tables.count; i++)
        LH_TRY(check_empty(&restoring, &restoring.tables.items[i]));
    *restored = (struct restored){0};
    for (size_t i = 0; i < restoring.tables.count; i++)
        LH_TRY(lh_error_wrap(copy_table(&restoring, &restoring.tables.items[i], restored),
                             "the table %s", restoring.tables.items[i].name));
    return transaction_commit(&restoring.tx);
}
