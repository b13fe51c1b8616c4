#include "server/store/database.h"

#include <sqlite3.h>
#include <stdlib.h>

#include "base/map.h"

enum { BUSY_TIMEOUT_MS = 10000 };

struct database {
    sqlite3 *sqlite;
    struct lh_map statements;
};

static struct lh_error *last_error(struct database *database)
{
    return lh_error_new(LH_FAILED, "database: %s", sqlite3_errmsg(database->sqlite));
}

struct lh_error *database_open(const char *path, bool writes, struct database **opened)
{
    struct database *database = calloc(1, sizeof *database);
    LH_TRY_ALLOC(database);
    int flags = SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    struct lh_error *err = NULL;
    if (sqlite3_open_v2(path, &database->sqlite, flags, NULL) != SQLITE_OK ||
        sqlite3_busy_timeout(database->sqlite, BUSY_TIMEOUT_MS) != SQLITE_OK)
        err = last_error(database);
    // An acknowledgement promises that a report survives a power cut, hence FULL.
    if (!err && writes)
        err = database_script(database, "PRAGMA auto_vacuum = INCREMENTAL;"
                                        "PRAGMA journal_mode = WAL;"
                                        "PRAGMA synchronous = FULL;"
                                        "PRAGMA journal_size_limit = 67108864");
    if (err) {
        database_close(database);
        return err;
    }
    *opened = database;
    return NULL;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&database->statements, &cursor));)
        sqlite3_finalize(entry->pointer);
    lh_map_deinit(&database->statements);
    sqlite3_close(database->sqlite);
    free(database);
}

struct lh_error *database_script(struct database *database, const char *script)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    dialect_translate(DIALECT_SQLITE, script, &text);
    LH_TRY(lh_buffer_error(&text));
    int status = sqlite3_exec(database->sqlite, lh_buffer_text(&text), NULL, NULL, NULL);
    return status == SQLITE_OK ? NULL : last_error(database);
}

static int bind_value(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
    // SQLite takes a null pointer for NULL, even with a length of zero.
    const void *data = value->bytes.data ? (const void *)value->bytes.data : "";
    switch (value->type) {
    case SQL_NUMBER:
        return sqlite3_bind_int64(statement, index, value->number);
    case SQL_TEXT:
        return sqlite3_bind_text64(statement, index, data, value->bytes.len, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case SQL_BLOB:
        return sqlite3_bind_blob64(statement, index, data, value->bytes.len, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

static struct lh_error *start(struct rows *rows, const char *sql, const struct sql_value *values)
{
    struct database *database = rows->database;
    struct lh_map_entry *entry = lh_map_insert(&database->statements, (uintptr_t)sql);
    LH_TRY_ALLOC(entry);
    rows->statement = entry->pointer;
    if (!rows->statement) {
        LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
        dialect_translate(DIALECT_SQLITE, sql, &text);
        LH_TRY(lh_buffer_error(&text));
        if (sqlite3_prepare_v3(database->sqlite, lh_buffer_text(&text), -1,
                               SQLITE_PREPARE_PERSISTENT, &rows->statement, NULL) != SQLITE_OK)
            return last_error(database);
    }
    entry->pointer = rows->statement;

    long value_count = 0;
    while (values && values[value_count].type != SQL_END)
        value_count++;
    // To SQLite "$2" is a name, numbered by where it first appears.
    for (int index = sqlite3_bind_parameter_count(rows->statement); index > 0; index--) {
        long position = strtol(sqlite3_bind_parameter_name(rows->statement, index) + 1, NULL, 10);
        if (position < 1 || position > value_count)
            return lh_error_new(LH_FAILED, "no value for $%ld in %s", position, sql);
        if (bind_value(rows->statement, index, &values[position - 1]) != SQLITE_OK)
            return last_error(database);
    }
    return NULL;
}

struct rows database_query(struct database *database, const char *sql,
                           const struct sql_value *values)
{
    struct rows rows = {.database = database};
    rows.error = start(&rows, sql, values);
    return rows;
}

bool rows_next(struct rows *rows)
{
    if (rows->error)
        return false;
    rows->column = 0;
    int status = sqlite3_step(rows->statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        rows->error = last_error(rows->database);
    return status == SQLITE_ROW;
}

struct lh_error *rows_finish(struct rows *rows)
{
    if (sqlite3_reset(rows->statement) != SQLITE_OK && !rows->error)
        rows->error = last_error(rows->database);
    struct lh_error *err = rows->error;
    rows->error = NULL;
    rows->statement = NULL;
    return err;
}

void rows_deinit(struct rows *rows)
{
    lh_error_free(rows_finish(rows));
}

bool rows_has_value(const struct rows *rows)
{
    return sqlite3_column_type(rows->statement, rows->column) != SQLITE_NULL;
}

int64_t rows_number(struct rows *rows)
{
    return sqlite3_column_int64(rows->statement, rows->column++);
}

char *rows_text(struct rows *rows, struct lh_arena *arena)
{
    bool has_value = rows_has_value(rows);
    struct lh_bytes text = rows_blob(rows);
    char *copy = has_value ? lh_arena_copy(arena, text.data, text.len) : NULL;
    if (has_value && !copy && !rows->error)
        rows->error = lh_error_no_memory();
    return copy;
}

struct lh_bytes rows_blob(struct rows *rows)
{
    const uint8_t *data = sqlite3_column_blob(rows->statement, rows->column);
    return (struct lh_bytes){data, (size_t)sqlite3_column_bytes(rows->statement, rows->column++)};
}

struct lh_error *database_run(struct database *database, const char *sql,
                              const struct sql_value *values)
{
    struct rows rows = database_query(database, sql, values);
    rows_next(&rows);
    return rows_finish(&rows);
}

struct lh_error *database_number(struct database *database, const char *sql,
                                 const struct sql_value *values, int64_t *number)
{
    struct rows rows = database_query(database, sql, values);
    if (rows_next(&rows) && rows_has_value(&rows))
        *number = rows_number(&rows);
    return rows_finish(&rows);
}

int64_t database_changes(struct database *database)
{
    return sqlite3_changes(database->sqlite);
}

bool database_is_in_transaction(struct database *database)
{
    return !sqlite3_get_autocommit(database->sqlite);
}
