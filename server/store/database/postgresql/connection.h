// The talk with PostgreSQL. Statements are sent in a pipeline, without waiting for each, and every
// wait ends if the host has died or frozen.
//
// The first failure in a transaction is kept and returned by each later call, until the rollback.
#pragma once

#include <libpq-fe.h>

#include "base/map.h"
#include "server/store/database/driver.h"
#include "server/store/database/postgresql/ahead.h"
#include "server/store/database/postgresql/copy.h"

struct connection {
    struct database database;
    PGconn *pq;
    struct lh_map statements; // a hash of the text's address and its types, to its number
    uint64_t prepared_count;
    struct copies copies;
    struct ahead ahead;
    size_t unanswered; // statements in the pipeline
    int64_t changes;
    struct lh_error *failure;
    bool is_in_transaction, is_lost;
    bool was_warned; // since the flag was last cleared
};

static inline struct connection *connection_of(struct database *database)
{
    return (struct connection *)database;
}

/// Connects and sets the session up. Call connection_deinit whatever the outcome.
LH_MUST_USE struct lh_error *connection_init(struct connection *connection, const char *url);
void connection_deinit(struct connection *connection);

/// Puts a statement in the pipeline, preparing it at its first use.
LH_MUST_USE struct lh_error *connection_send(struct connection *connection, const char *sql,
                                             const struct sql_value *values);

/// Waits for all that was sent. `last`, if given, gets the last result, for PQclear.
LH_MUST_USE struct lh_error *connection_settle(struct connection *connection, PGresult **last);

/// Settles, then runs statements that are not prepared. One that is a COPY reads `input`.
LH_MUST_USE struct lh_error *connection_script(struct connection *connection, const char *script,
                                               struct lh_bytes input);

/// Takes in what has come unasked, without waiting.
LH_MUST_USE struct lh_error *connection_receive(struct connection *connection);
