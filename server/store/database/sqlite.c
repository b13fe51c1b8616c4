#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>

#include "base/map.h"
#include "server/store/database/driver.h"
#include "server/store/database/sqlite_commit.h"

enum { BUSY_TIMEOUT_MS = 10000 };

struct connection {
    struct database database;
    sqlite3 *sqlite;
    struct lh_map statements;
};

static struct connection *connection_of(struct database *database)
{
    return (struct connection *)database;
}

sqlite3 *sqlite_handle(struct database *database)
{
    return connection_of(database)->sqlite;
}

static struct lh_error *last_error(struct database *database)
{
    return lh_error_new(LH_FAILED, "database: %s", sqlite3_errmsg(connection_of(database)->sqlite));
}

static void close_connection(struct database *database)
{
    struct connection *connection = connection_of(database);
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&connection->statements, &cursor));)
        sqlite3_finalize(entry->pointer);
    lh_map_deinit(&connection->statements);
    sqlite3_close(connection->sqlite);
    free(connection);
}

static struct lh_error *run_script(struct database *database, const char *script)
{
    int status = sqlite3_exec(connection_of(database)->sqlite, script, NULL, NULL, NULL);
    return status == SQLITE_OK ? NULL : last_error(database);
}

static int bind_value(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
    // SQLite takes a null pointer for NULL, even with a length of zero.
    const void *data = value->bytes.data ? (const void *)value->bytes.data : "";
    if (value->is_null)
        return sqlite3_bind_null(statement, index);
    switch (value->type) {
    case SQL_NUMBER:
        return sqlite3_bind_int64(statement, index, value->number);
    case SQL_TEXT:
        return sqlite3_bind_text64(statement, index, data, value->bytes.len, SQLITE_STATIC,
                                   SQLITE_UTF8);
    default:
        return sqlite3_bind_blob64(statement, index, data, value->bytes.len, SQLITE_STATIC);
    }
}

static struct lh_error *start(struct rows *rows, const char *sql, const struct sql_value *values)
{
    struct connection *connection = connection_of(rows->database);
    struct lh_map_entry *entry = lh_map_insert(&connection->statements, (uintptr_t)sql);
    LH_TRY_ALLOC(entry);
    sqlite3_stmt *statement = entry->pointer;
    if (!statement) {
        LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
        dialect_translate(DIALECT_SQLITE, sql, &text);
        LH_TRY(lh_buffer_error(&text));
        if (sqlite3_prepare_v3(connection->sqlite, lh_buffer_text(&text), -1,
                               SQLITE_PREPARE_PERSISTENT, &statement, NULL) != SQLITE_OK)
            return last_error(rows->database);
    }
    rows->result = entry->pointer = statement;

    int count = sqlite3_bind_parameter_count(statement);
    for (int i = 0; i < count; i++) {
        if (!values || values[i].type == SQL_END)
            return lh_error_new(LH_FAILED, "no value for $%d in %s", count, sql);
        if (bind_value(statement, i + 1, &values[i]) != SQLITE_OK)
            return last_error(rows->database);
    }
    return NULL;
}

static bool next(struct rows *rows)
{
    int status = sqlite3_step(rows->result);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        rows->error = last_error(rows->database);
    return status == SQLITE_ROW;
}

static void finish(struct rows *rows)
{
    if (sqlite3_reset(rows->result) != SQLITE_OK && !rows->error)
        rows->error = last_error(rows->database);
}

static bool has_value(const struct rows *rows)
{
    return sqlite3_column_type(rows->result, rows->column) != SQLITE_NULL;
}

static int64_t number(struct rows *rows)
{
    return sqlite3_column_int64(rows->result, rows->column);
}

static struct lh_bytes blob(struct rows *rows)
{
    const uint8_t *data = sqlite3_column_blob(rows->result, rows->column);
    return (struct lh_bytes){data, (size_t)sqlite3_column_bytes(rows->result, rows->column)};
}

static struct lh_error *run(struct database *database, const char *sql,
                            const struct sql_value *values)
{
    struct rows rows = database_query(database, sql, values);
    rows_next(&rows);
    return rows_finish(&rows);
}

static struct lh_error *wait_for_all(LH_UNUSED struct database *database)
{
    return NULL;
}

static int64_t changes(struct database *database)
{
    return sqlite3_changes(connection_of(database)->sqlite);
}

static bool is_in_transaction(struct database *database)
{
    return !sqlite3_get_autocommit(connection_of(database)->sqlite);
}

static bool is_lost(LH_UNUSED struct database *database)
{
    return false;
}

static struct lh_error *commit(struct database *database)
{
    int status = sqlite_commit_gathered(connection_of(database)->sqlite);
    return status == SQLITE_OK ? NULL : last_error(database);
}

static void roll_back(struct database *database)
{
    if (is_in_transaction(database))
        lh_error_free(run(database, "ROLLBACK", NULL));
}

static const struct driver driver = {
    .dialect = DIALECT_SQLITE,
    .close = close_connection,
    .script = run_script,
    .run = run,
    .append = run,
    .wait = wait_for_all,
    .changes = changes,
    .is_lost = is_lost,
    .commit = commit,
    .roll_back = roll_back,
    .start = start,
    .next = next,
    .finish = finish,
    .has_value = has_value,
    .number = number,
    .blob = blob,
};

/// Counting its memory would make all connections share a lock, at each allocation.
static void configure_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

struct lh_error *sqlite_open(const char *path, bool writes, struct database **opened)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_library);
    struct connection *connection = calloc(1, sizeof *connection);
    LH_TRY_ALLOC(connection);
    struct database *database = &connection->database;
    database->driver = &driver;
    int flags = SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    struct lh_error *err = NULL;
    if (sqlite3_open_v2(path, &connection->sqlite, flags, NULL) != SQLITE_OK ||
        sqlite3_busy_timeout(connection->sqlite, BUSY_TIMEOUT_MS) != SQLITE_OK)
        err = last_error(database);
    // Only for a new file: it is a write each time, and a server must start on a full disk.
    int64_t pages = 0;
    if (!err && writes)
        err = database_number(database, "PRAGMA page_count", NULL, &pages);
    if (!err && writes && !pages)
        err = run_script(database, "PRAGMA auto_vacuum = INCREMENTAL");
    // An acknowledgement promises that a report survives a power cut, hence FULL. The cache holds a
    // commit's pages, which would otherwise be written twice. Freed pages are not written at all.
    if (!err && writes)
        err = run_script(database, "PRAGMA journal_mode = WAL;"
                                   "PRAGMA synchronous = FULL;"
                                   "PRAGMA cache_size = -16384;"
                                   "PRAGMA secure_delete = FAST;"
                                   "PRAGMA journal_size_limit = 67108864");
    if (err) {
        close_connection(database);
        return err;
    }
    *opened = database;
    return NULL;
}
