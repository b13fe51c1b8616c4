// The results of queries that were sent before they were needed. See database_read_ahead.
#pragma once

#include <libpq-fe.h>

#include "base/map.h"
#include "base/vector.h"
#include "server/store/database/database.h"

struct early_query {
    struct lh_buffer key; // the statement's address and its values
    size_t place;         // in the pipeline, from 1
    PGresult *result;
};

/// Zeroed, it is empty.
struct ahead {
    LH_VECTOR(struct early_query) queries;
    size_t answered_count;
    struct lh_map untaken; // a hash of the key to the index in `queries`
};

struct connection;

LH_MUST_USE struct lh_error *ahead_send(struct connection *connection, const char *sql,
                                        const struct sql_value *values);

/// Whether it keeps the result that came at this place of the pipeline.
bool ahead_keep(struct ahead *ahead, size_t place, PGresult *result);

/// `*result`, for PQclear, is left alone unless this query was sent ahead.
LH_MUST_USE struct lh_error *ahead_take(struct connection *connection, const char *sql,
                                        const struct sql_value *values, PGresult **result);

void ahead_clear(struct ahead *ahead);
