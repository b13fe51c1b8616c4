// What a kind of database does for database.h, whose comments apply. A driver's connection begins
// with a struct database.
#pragma once

#include "server/store/database/database.h"

typedef struct lh_error *driver_run_fn(struct database *database, const char *sql,
                                       const struct sql_value *values);

struct driver {
    enum dialect dialect;
    void (*close)(struct database *database);
    struct lh_error *(*script)(struct database *database, const char *translated);
    driver_run_fn *run, *append;
    // These two may be NULL.
    driver_run_fn *read_ahead;
    struct lh_error *(*drop_ahead)(struct database *database);

    struct lh_error *(*wait)(struct database *database);
    int64_t (*changes)(struct database *database);
    bool (*is_lost)(struct database *database);
    struct lh_error *(*commit)(struct database *database);
    void (*roll_back)(struct database *database);

    struct lh_error *(*start)(struct rows *rows, const char *sql, const struct sql_value *values);
    bool (*next)(struct rows *rows);
    void (*finish)(struct rows *rows);
    // These read `rows->column`, and do not move on.
    bool (*has_value)(const struct rows *rows);
    int64_t (*number)(struct rows *rows);
    struct lh_bytes (*blob)(struct rows *rows);
};

struct database {
    const struct driver *driver;
    const atomic_bool *is_stopping; // may be NULL
};

LH_MUST_USE struct lh_error *sqlite_open(const char *path, bool writes, struct database **database);
LH_MUST_USE struct lh_error *postgresql_open(const char *url, struct database **database);

/// Of a connection that sqlite_open made.
struct sqlite3 *sqlite_handle(struct database *database);
