#include "server/store/database/postgresql/connection.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "server/store/database/postgresql/address.h"
#include "server/store/database/postgresql/values.h"

enum {
    OLDEST_VERSION = 140000,
    MOST_UNANSWERED = 1000,
    PING_AFTER_SECONDS = 5,
    STOPPING_PATIENCE_SECONDS = 2,
    PATIENCE_SECONDS = 300,
};

#define NOW_READ_ONLY "25006"
#define LOCK_TIMED_OUT "55P03"

// An acknowledgement promises that a report survives a power cut and a failover, so commits wait
// for the disk and for synchronous standbys whatever the site's default. The keep-alives free the
// locks of a server that has vanished. Our statements are written as seeks in indexes: one plan
// serves for all values, and must not become a scan because it was made while a table was empty.
static const char settings[] =
    "SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit')"
    "  WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);"
    "SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;"
    "SET tcp_user_timeout = 10000; SET client_connection_check_interval = 2000;"
    "SET client_min_messages = warning; SET standard_conforming_strings = on;"
    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;"
    "SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;"
    "SET jit = off; SET max_parallel_workers_per_gather = 0";

static void fail(struct connection *connection, struct lh_error *err)
{
    if (connection->failure)
        lh_error_free(err);
    else
        connection->failure = err;
}

static void lose(struct connection *connection, const char *why)
{
    fail(connection, address_error(LH_FAILED, "lost the connection to PostgreSQL", why));
    connection->is_lost = true;
    // So that PostgreSQL lets go of our locks now, and closing cannot block.
    shutdown(PQsocket(connection->pq), SHUT_RDWR);
}

static bool succeeds(struct connection *connection, bool has_succeeded)
{
    if (!has_succeeded)
        lose(connection, PQerrorMessage(connection->pq));
    return has_succeeded;
}

static struct lh_error *outcome(struct connection *connection)
{
    struct lh_error *failure = connection->failure;
    if (failure && (connection->is_in_transaction || connection->is_lost))
        return lh_error_new(failure->code, "%s", failure->message);
    connection->failure = NULL;
    return failure;
}

/// A frozen PostgreSQL's kernel still answers keep-alives, so it is asked for a new connection.
static void judge_silence(struct connection *connection, int seconds)
{
    const atomic_bool *is_stopping = connection->database.is_stopping;
    if (is_stopping && *is_stopping && seconds >= STOPPING_PATIENCE_SECONDS)
        lose(connection, "it had not answered when the server stopped");
    else if (seconds >= PATIENCE_SECONDS)
        lose(connection, "no answer in five minutes; is a synchronous standby missing?");
    else if (seconds % PING_AFTER_SECONDS == 0 && !address_responds(connection->pq))
        lose(connection, "it has stopped responding");
}

/// NULL at the end of a statement's results, and once the connection is lost.
static PGresult *next_result(struct connection *connection)
{
    for (int silent_seconds = 0; !connection->is_lost;) {
        int unsent = PQflush(connection->pq);
        if (!succeeds(connection, unsent >= 0))
            break;
        if (!PQisBusy(connection->pq))
            return PQgetResult(connection->pq);
        struct pollfd socket = {PQsocket(connection->pq), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        int ready = poll(&socket, 1, LH_SECOND_MS);
        if (ready == 0) {
            judge_silence(connection, ++silent_seconds);
        } else if (ready > 0) {
            silent_seconds = 0;
            succeeds(connection, PQconsumeInput(connection->pq));
        }
    }
    return NULL;
}

static void note_result(struct connection *connection, PGresult *result)
{
    if (PQresultStatus(result) != PGRES_FATAL_ERROR) {
        connection->changes = strtoll(PQcmdTuples(result), NULL, 10);
        return;
    }
    // The rest of the message may quote a row.
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!message || !severity || !state)
        lose(connection, PQresultErrorMessage(result));
    else if (strcmp(severity, "ERROR") != 0 || strcmp(state, NOW_READ_ONLY) == 0)
        lose(connection, message);
    else if (strcmp(state, LOCK_TIMED_OUT) == 0)
        fail(connection, address_error(LH_UNAVAILABLE, "database", message));
    else
        fail(connection, address_error(LH_FAILED, "database", message));
}

static void note_state(struct connection *connection)
{
    if (!connection->is_lost && succeeds(connection, PQstatus(connection->pq) == CONNECTION_OK))
        connection->is_in_transaction = PQtransactionStatus(connection->pq) != PQTRANS_IDLE;
}

static PGresult *drain_pipeline(struct connection *connection)
{
    PGresult *last = NULL;
    size_t place = 0;
    connection->unanswered = 0;
    succeeds(connection, PQpipelineSync(connection->pq));
    while (!connection->is_lost &&
           succeeds(connection, PQstatus(connection->pq) == CONNECTION_OK)) {
        PGresult *result = next_result(connection);
        if (!result)
            continue;
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            succeeds(connection, PQexitPipelineMode(connection->pq));
            break;
        }
        note_result(connection, result);
        if (ahead_keep(&connection->ahead, ++place, result))
            continue;
        PQclear(last);
        last = result;
    }
    note_state(connection);
    return last;
}

struct lh_error *connection_settle(struct connection *connection, PGresult **last)
{
    PGresult *result = connection->unanswered ? drain_pipeline(connection) : NULL;
    struct lh_error *err = outcome(connection);
    if (last && !err)
        *last = result;
    else
        PQclear(result);
    return err;
}

struct lh_error *connection_script(struct connection *connection, const char *script,
                                   struct lh_bytes input)
{
    LH_TRY(connection_settle(connection, NULL));
    PGconn *pq = connection->pq;
    succeeds(connection, PQsendQuery(pq, script));
    for (PGresult *result; (result = next_result(connection)); PQclear(result)) {
        if (PQresultStatus(result) == PGRES_COPY_IN)
            succeeds(connection, PQputCopyData(pq, (const char *)input.data, (int)input.len) > 0 &&
                                     PQputCopyEnd(pq, NULL) > 0);
        else
            note_result(connection, result);
    }
    note_state(connection);
    return outcome(connection);
}

struct lh_error *connection_receive(struct connection *connection)
{
    if (!connection->is_lost)
        succeeds(connection, PQconsumeInput(connection->pq));
    return outcome(connection);
}

static bool enter_pipeline(struct connection *connection)
{
    return connection->unanswered++ || succeeds(connection, PQenterPipelineMode(connection->pq));
}

struct statement_name {
    char text[24];
};

static struct statement_name name_of(uint64_t number)
{
    struct statement_name name;
    snprintf(name.text, sizeof name.text, "s%" PRIu64, number);
    return name;
}

static struct lh_error *prepare(struct connection *connection, const char *sql,
                                const struct bound_values *bound, uint64_t *number)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    dialect_translate(DIALECT_POSTGRESQL, sql, &text);
    LH_TRY(lh_buffer_error(&text));
    uint64_t next = ++connection->prepared_count;
    if (enter_pipeline(connection))
        succeeds(connection, PQsendPrepare(connection->pq, name_of(next).text,
                                           lh_buffer_text(&text), bound->count, bound->types));
    LH_TRY(connection_settle(connection, NULL));
    *number = next;
    return NULL;
}

struct lh_error *connection_send(struct connection *connection, const char *sql,
                                 const struct sql_value *values)
{
    LH_TRY(connection->unanswered < MOST_UNANSWERED ? outcome(connection)
                                                    : connection_settle(connection, NULL));
    struct bound_values bound;
    LH_TRY(values_bind(values, &bound));
    uint64_t key = lh_hash_add(lh_hash_mix((uintptr_t)sql), bound.signature);
    struct lh_map_entry *entry = lh_map_insert(&connection->statements, key);
    LH_TRY_ALLOC(entry);
    if (!entry->number)
        LH_TRY(prepare(connection, sql, &bound, &entry->number));
    if (enter_pipeline(connection))
        succeeds(connection,
                 PQsendQueryPrepared(connection->pq, name_of(entry->number).text, bound.count,
                                     bound.data, bound.lengths, bound.formats, BINARY_FORMAT));
    return outcome(connection);
}

static void on_warning(void *context, const PGresult *warning)
{
    struct connection *connection = context;
    connection->was_warned = true;
    const char *message = PQresultErrorField(warning, PG_DIAG_MESSAGE_PRIMARY);
    lh_log(LH_LOG_WARNING, "PostgreSQL: %s", message ? message : "a warning with no text");
}

struct lh_error *connection_init(struct connection *connection, const char *url)
{
    LH_TRY(address_connect(url, &connection->pq));
    if (PQserverVersion(connection->pq) < OLDEST_VERSION)
        return lh_error_new(LH_UNSUPPORTED, "PostgreSQL %s is too old; use 14 or later",
                            PQparameterStatus(connection->pq, "server_version"));
    PQsetNoticeReceiver(connection->pq, on_warning, connection);
    succeeds(connection, PQsetnonblocking(connection->pq, true) == 0);
    return connection_script(connection, settings, (struct lh_bytes){0});
}

void connection_deinit(struct connection *connection)
{
    PQfinish(connection->pq);
    lh_map_deinit(&connection->statements);
    copies_clear(&connection->copies);
    ahead_clear(&connection->ahead);
    lh_error_free(connection->failure);
}
