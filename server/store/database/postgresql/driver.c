#include "server/store/database/driver.h"

#include <stdlib.h>

#include "server/store/database/postgresql/connection.h"
#include "server/store/database/postgresql/values.h"

static void close_connection(struct database *database)
{
    connection_deinit(connection_of(database));
    free(database);
}

static struct lh_error *run_script(struct database *database, const char *script)
{
    LH_TRY(copies_send(connection_of(database), NULL));
    return connection_script(connection_of(database), script, (struct lh_bytes){0});
}

static struct lh_error *run(struct database *database, const char *sql,
                            const struct sql_value *values)
{
    struct connection *connection = connection_of(database);
    LH_TRY(copies_send(connection, sql));
    LH_TRY(connection_send(connection, sql, values));
    return connection->is_in_transaction ? NULL : connection_settle(connection, NULL);
}

static struct lh_error *append(struct database *database, const char *sql,
                               const struct sql_value *values)
{
    struct connection *connection = connection_of(database);
    return connection->is_in_transaction ? copies_add(connection, sql, values)
                                         : run(database, sql, values);
}

static struct lh_error *read_ahead(struct database *database, const char *sql,
                                   const struct sql_value *values)
{
    struct connection *connection = connection_of(database);
    return connection->is_in_transaction ? ahead_send(connection, sql, values) : NULL;
}

static struct lh_error *wait_for_all(struct database *database)
{
    return connection_settle(connection_of(database), NULL);
}

static struct lh_error *drop_ahead(struct database *database)
{
    struct lh_error *err = wait_for_all(database);
    ahead_clear(&connection_of(database)->ahead);
    return err;
}

static int64_t changes(struct database *database)
{
    return connection_of(database)->changes;
}

static bool is_lost(struct database *database)
{
    return connection_of(database)->is_lost;
}

static struct lh_error *commit(struct database *database)
{
    struct connection *connection = connection_of(database);
    LH_TRY(copies_send(connection, NULL));
    LH_TRY(drop_ahead(database));
    connection->was_warned = false;
    LH_TRY(run_script(database, "COMMIT"));
    // A wait for a standby that is cancelled ends in success, and a warning.
    if (connection->was_warned)
        return lh_error_new(LH_FAILED, "database: the commit may not have reached the standby");
    return NULL;
}

static void roll_back(struct database *database)
{
    struct connection *connection = connection_of(database);
    copies_clear(&connection->copies);
    lh_error_free(drop_ahead(database));
    if (connection->is_lost || !connection->is_in_transaction)
        return;
    lh_error_free(connection->failure);
    connection->failure = NULL;
    lh_error_free(run_script(database, "ROLLBACK"));
}

static struct lh_error *start(struct rows *rows, const char *sql, const struct sql_value *values)
{
    struct connection *connection = connection_of(rows->database);
    PGresult *result = NULL;
    LH_TRY(ahead_take(connection, sql, values, &result));
    if (!result) {
        LH_TRY(copies_send(connection, sql));
        LH_TRY(connection_send(connection, sql, values));
        LH_TRY(connection_settle(connection, &result));
    }
    rows->result = result;
    return NULL;
}

static bool next(struct rows *rows)
{
    return ++rows->row < PQntuples(rows->result);
}

static void finish(struct rows *rows)
{
    PQclear(rows->result);
}

static bool has_value(const struct rows *rows)
{
    return !PQgetisnull(rows->result, rows->row, rows->column);
}

static struct lh_bytes blob(struct rows *rows)
{
    if (!has_value(rows))
        return (struct lh_bytes){0};
    return (struct lh_bytes){(const uint8_t *)PQgetvalue(rows->result, rows->row, rows->column),
                             (size_t)PQgetlength(rows->result, rows->row, rows->column)};
}

static int64_t number(struct rows *rows)
{
    int64_t value = 0;
    if (!rows->error)
        rows->error = values_number(PQftype(rows->result, rows->column), blob(rows), &value);
    return value;
}

static const struct driver driver = {
    .dialect = DIALECT_POSTGRESQL,
    .close = close_connection,
    .script = run_script,
    .run = run,
    .append = append,
    .read_ahead = read_ahead,
    .drop_ahead = drop_ahead,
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

struct lh_error *postgresql_open(const char *url, struct database **opened)
{
    struct connection *connection = calloc(1, sizeof *connection);
    LH_TRY_ALLOC(connection);
    connection->database.driver = &driver;
    struct lh_error *err = connection_init(connection, url);
    if (err)
        close_connection(&connection->database);
    else
        *opened = &connection->database;
    return err;
}
