#include "server/store/database/database.h"

#include "server/store/database/driver.h"

enum dialect database_dialect_of(const char *location)
{
    static const char *const schemes[] = {"postgresql://", "postgres://"};
    for (size_t i = 0; i < LH_COUNT(schemes); i++)
        if (strncmp(location, schemes[i], strlen(schemes[i])) == 0)
            return DIALECT_POSTGRESQL;
    return DIALECT_SQLITE;
}

enum dialect database_dialect(const struct database *database)
{
    return database->driver->dialect;
}

struct lh_error *database_open(const char *location, bool writes, struct database **database)
{
    if (database_dialect_of(location) == DIALECT_POSTGRESQL)
        return postgresql_open(location, database);
    return sqlite_open(location, writes, database);
}

void database_close(struct database *database)
{
    if (database)
        database->driver->close(database);
}

void database_heed(struct database *database, const atomic_bool *is_stopping)
{
    database->is_stopping = is_stopping;
}

struct lh_error *database_script(struct database *database, const char *script)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    dialect_translate(database_dialect(database), script, &text);
    LH_TRY(lh_buffer_error(&text));
    return database->driver->script(database, lh_buffer_text(&text));
}

struct lh_error *database_run(struct database *database, const char *sql,
                              const struct sql_value *values)
{
    return database->driver->run(database, sql, values);
}

struct lh_error *database_append(struct database *database, const char *sql,
                                 const struct sql_value *values)
{
    return database->driver->append(database, sql, values);
}

struct lh_error *database_read_ahead(struct database *database, const char *sql,
                                     const struct sql_value *values)
{
    driver_run_fn *read_ahead = database->driver->read_ahead;
    return read_ahead ? read_ahead(database, sql, values) : NULL;
}

struct lh_error *database_drop_ahead(struct database *database)
{
    return database->driver->drop_ahead ? database->driver->drop_ahead(database) : NULL;
}

struct lh_error *database_wait(struct database *database)
{
    return database->driver->wait(database);
}

struct lh_error *database_changes(struct database *database, int64_t *count)
{
    LH_TRY(database_wait(database));
    *count = database->driver->changes(database);
    return NULL;
}

struct lh_error *database_has_changed(struct database *database, bool *has_changed)
{
    int64_t count = 0;
    struct lh_error *err = database_changes(database, &count);
    *has_changed = count > 0;
    return err;
}

struct lh_error *database_number(struct database *database, const char *sql,
                                 const struct sql_value *values, int64_t *number)
{
    struct rows rows = database_query(database, sql, values);
    if (rows_next(&rows) && rows_has_value(&rows))
        *number = rows_number(&rows);
    return rows_finish(&rows);
}

struct lh_error *database_commit(struct database *database)
{
    return database->driver->commit(database);
}

void database_roll_back(struct database *database)
{
    database->driver->roll_back(database);
}

bool database_is_lost(struct database *database)
{
    return database->driver->is_lost(database);
}

struct rows database_query(struct database *database, const char *sql,
                           const struct sql_value *values)
{
    struct rows rows = {.database = database, .row = -1};
    rows.error = database->driver->start(&rows, sql, values);
    return rows;
}

bool rows_next(struct rows *rows)
{
    rows->column = 0;
    return !rows->error && rows->database->driver->next(rows);
}

struct lh_error *rows_finish(struct rows *rows)
{
    if (rows->result)
        rows->database->driver->finish(rows);
    struct lh_error *err = rows->error;
    rows->error = NULL;
    rows->result = NULL;
    return err;
}

void rows_deinit(struct rows *rows)
{
    lh_error_free(rows_finish(rows));
}

bool rows_has_value(const struct rows *rows)
{
    return rows->database->driver->has_value(rows);
}

int64_t rows_number(struct rows *rows)
{
    int64_t number = rows->database->driver->number(rows);
    rows->column++;
    return number;
}

struct lh_bytes rows_blob(struct rows *rows)
{
    struct lh_bytes blob = rows->database->driver->blob(rows);
    rows->column++;
    return blob;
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
