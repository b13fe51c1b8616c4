// One connection, and the few things that the store does with it. For the store's own files only.
// Statements are string literals, prepared once and remembered by address; values are bound to
// $1, $2 and so on. Each must run on both databases: see dialect.h. One thread at a time.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "server/store/database/dialect.h"

struct database;

/// PostgreSQL must know the type even of NULL.
struct sql_value {
    enum { SQL_END, SQL_NUMBER, SQL_TEXT, SQL_BLOB } type;
    bool is_null;
    int64_t number;
    struct lh_bytes bytes;
};

#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {.type = SQL_END}})

static inline struct sql_value sql_number_if(bool is_known, int64_t number)
{
    return (struct sql_value){.type = SQL_NUMBER, .is_null = !is_known, .number = number};
}

static inline struct sql_value sql_number(int64_t number)
{
    return sql_number_if(true, number);
}

/// Ids and offsets use all 64 bits; SQL keeps them as signed.
static inline struct sql_value sql_bits(uint64_t bits)
{
    return sql_number((int64_t)bits);
}

static inline struct sql_value sql_text(const char *text)
{
    return (struct sql_value){
        .type = SQL_TEXT, .is_null = !text, .bytes = lh_bytes_of_text(text ? text : "")};
}

static inline struct sql_value sql_blob(struct lh_bytes bytes)
{
    return (struct sql_value){.type = SQL_BLOB, .bytes = bytes};
}

/// `location` is a postgresql:// URL, or else the path of an SQLite file.
enum dialect database_dialect_of(const char *location);
enum dialect database_dialect(const struct database *database);

LH_MUST_USE struct lh_error *database_open(const char *location, bool writes,
                                           struct database **database);
void database_close(struct database *database);

/// Once the flag is set, a database that does not answer is soon given up.
void database_heed(struct database *database, const atomic_bool *is_stopping);

/// Several statements with no values, not remembered.
LH_MUST_USE struct lh_error *database_script(struct database *database, const char *script);

/// `values` may be NULL here and below. In a transaction PostgreSQL is not waited for, so a failure
/// may come from a later call, at the latest from the commit. Any failure dooms the transaction.
LH_MUST_USE struct lh_error *database_run(struct database *database, const char *sql,
                                          const struct sql_value *values);

/// For "INSERT INTO table (a, b) VALUES ($1, $2)" and no other form, in a transaction. PostgreSQL
/// gets the rows together, by COPY, before the commit or the next statement that names the table.
LH_MUST_USE struct lh_error *database_append(struct database *database, const char *sql,
                                             const struct sql_value *values);

/// Says that this transaction will make the query, with `sql` at the same address, and will write
/// nothing before then that changes its rows. Many queries then cost one round trip to PostgreSQL.
LH_MUST_USE struct lh_error *database_read_ahead(struct database *database, const char *sql,
                                                 const struct sql_value *values);

/// Drops the answers that were read ahead and not asked for after all.
LH_MUST_USE struct lh_error *database_drop_ahead(struct database *database);

/// Waits until the statements so far have run, but for those of database_append.
LH_MUST_USE struct lh_error *database_wait(struct database *database);

/// How many rows the last statement inserted, updated or deleted. It costs a round trip.
LH_MUST_USE struct lh_error *database_changes(struct database *database, int64_t *count);
LH_MUST_USE struct lh_error *database_has_changed(struct database *database, bool *has_changed);

/// The first column of the first row; `*number` is left alone if there is no row or it is NULL.
LH_MUST_USE struct lh_error *database_number(struct database *database, const char *sql,
                                             const struct sql_value *values, int64_t *number);

/// After a failure it is not known whether the transaction took effect.
LH_MUST_USE struct lh_error *database_commit(struct database *database);
/// Does nothing outside a transaction.
void database_roll_back(struct database *database);

/// Whether the connection is of no more use. Another may work.
bool database_is_lost(struct database *database);

/// A result being read. A failure ends the rows and waits in `rows_finish`, so a loop checks once.
/// Each getter takes the next column of the current row.
struct rows {
    struct database *database;
    void *result; // the driver's
    struct lh_error *error;
    int row, column;
};

/// For `LH_AUTO(rows_deinit) struct rows rows = database_query(...)`.
struct rows database_query(struct database *database, const char *sql,
                           const struct sql_value *values);
void rows_deinit(struct rows *rows);

bool rows_next(struct rows *rows);
LH_MUST_USE struct lh_error *rows_finish(struct rows *rows);

/// Whether the next column has a value. It does not move on.
bool rows_has_value(const struct rows *rows);
/// 0 for NULL.
int64_t rows_number(struct rows *rows);
/// A copy, or NULL.
char *rows_text(struct rows *rows, struct lh_arena *arena);
/// Valid until the next row.
struct lh_bytes rows_blob(struct rows *rows);

/// Sets an optional field of a message from the next column.
#define ROWS_OPTIONAL(rows, message, field)                                                        \
    ((message)->has_##field = rows_has_value(rows), (message)->field = rows_number(rows))
