#include "server/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/vector.h"
#include "server/store/fence.h"
#include "server/store/locks.h"
#include "server/store/schema.h"

enum { MOST_IDLE_READERS = 4, MOST_IDLE_SHARED_READERS = 12 };

// A server that has stalled must not keep the others from writing. Each statement must see what was
// committed before its lock was granted, whatever the site's default.
#define BEGIN_WRITE                                                                                \
    SQL_EITHER("BEGIN IMMEDIATE", "BEGIN ISOLATION LEVEL READ COMMITTED;"                          \
                                  "SET LOCAL idle_in_transaction_session_timeout = '30s'")
#define BEGIN_READ "BEGIN" SQL_EITHER("", " ISOLATION LEVEL REPEATABLE READ READ ONLY")

struct store {
    char *location;
    bool is_shared;
    atomic_bool is_stopping;
    pthread_mutex_t writer_lock, readers_lock;
    struct database *writer; // NULL while there is no connection
    struct database *idle_readers[MOST_IDLE_SHARED_READERS];
    size_t idle_count;
};

static struct lh_error *connect_to(struct store *store, bool writes, struct database **database)
{
    if (store->is_shared && store->is_stopping)
        return lh_error_new(LH_UNAVAILABLE, "the server is stopping");
    LH_TRY(database_open(store->location, writes, database));
    database_heed(*database, &store->is_stopping);
    return NULL;
}

struct lh_error *store_connect(struct store *store, struct database **database)
{
    return connect_to(store, false, database);
}

static struct lh_error *create_file(const char *path)
{
    // The file holds the CA's key. SQLite gives its log the same mode.
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return lh_error_errno(errno, "cannot create it");
    lh_close(&fd);
    // A copy or a restore may have opened them to others.
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < LH_COUNT(suffixes); i++) {
        char part[PATH_MAX];
        struct stat status;
        snprintf(part, sizeof part, "%s%s", path, suffixes[i]);
        if (!stat(part, &status) && status.st_mode & (S_IRWXG | S_IRWXO) && chmod(part, 0600))
            return lh_error_errno(errno, "other users can read %s, and 'chmod 600' failed", part);
    }
    return NULL;
}

static struct lh_error *prepare(struct store *store)
{
    LH_TRY_ALLOC(store->location);
    if (!store->is_shared)
        LH_TRY(create_file(store->location));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(schema_migrate(tx.database));
    return transaction_commit(&tx);
}

struct lh_error *store_open(const char *location, struct store **opened)
{
    struct store *store = calloc(1, sizeof *store);
    LH_TRY_ALLOC(store);
    pthread_mutex_init(&store->writer_lock, NULL);
    pthread_mutex_init(&store->readers_lock, NULL);
    store->location = strdup(location);
    store->is_shared = store_location_is_url(location);
    struct lh_error *err = prepare(store);
    if (err) {
        err = store->is_shared ? lh_error_wrap(err, "opening the store")
                               : lh_error_wrap(err, "opening the store %s", location);
        store_close(store);
        return err;
    }
    *opened = store;
    return NULL;
}

void store_stop(struct store *store)
{
    if (store)
        store->is_stopping = true;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->idle_count; i++)
        database_close(store->idle_readers[i]);
    database_close(store->writer);
    pthread_mutex_destroy(&store->writer_lock);
    pthread_mutex_destroy(&store->readers_lock);
    free(store->location);
    free(store);
}

bool store_location_is_url(const char *location)
{
    return database_dialect_of(location) == DIALECT_POSTGRESQL;
}

bool store_is_shared(const struct store *store)
{
    return store->is_shared;
}

/// A connection that was idle may have died unseen, as in a failover. Then it takes a new one.
static struct lh_error *begin_on(struct store *store, bool writes, struct database **database)
{
    const char *sql = writes ? BEGIN_WRITE : BEGIN_READ;
    if (*database) {
        struct lh_error *err = database_script(*database, sql);
        if (!err || !database_is_lost(*database))
            return err;
        lh_error_free(err);
        database_close(*database);
        *database = NULL;
    }
    LH_TRY(connect_to(store, writes, database));
    return database_script(*database, sql);
}

static struct lh_error *end_on_failure(struct transaction *tx, struct lh_error *err)
{
    if (err)
        transaction_end(tx);
    return err;
}

struct lh_error *store_begin_read(struct store *store, struct transaction *tx)
{
    *tx = (struct transaction){.store = store};
    pthread_mutex_lock(&store->readers_lock);
    if (store->idle_count)
        tx->database = store->idle_readers[--store->idle_count];
    pthread_mutex_unlock(&store->readers_lock);
    return end_on_failure(tx, begin_on(store, false, &tx->database));
}

static struct lh_error *take_writer(struct store *store, struct transaction *tx)
{
    pthread_mutex_lock(&store->writer_lock);
    struct lh_error *err = begin_on(store, true, &store->writer);
    *tx = (struct transaction){.store = store, .database = store->writer, .writes = true};
    if (!store->writer)
        pthread_mutex_unlock(&store->writer_lock);
    return end_on_failure(tx, err);
}

/// Later statements run once it is granted, but this call may return before.
static struct lh_error *lock(struct transaction *tx, int64_t key)
{
    return database_run(tx->database, "SELECT pg_advisory_xact_lock($1)",
                        SQL_VALUES(sql_number(key)));
}

struct lh_error *store_begin_write(struct store *store, struct transaction *tx)
{
    LH_TRY(take_writer(store, tx));
    tx->has_common_lock = true;
    if (!store->is_shared)
        return NULL;
    LH_TRY(end_on_failure(tx, lock(tx, lock_key(LOCK_WRITERS, NULL))));
    LH_TRY(end_on_failure(tx, fence_check(tx)));
    return end_on_failure(tx, database_wait(tx->database));
}

static int compare_keys(const void *a, const void *b)
{
    const int64_t *left = a, *right = b;
    return (*left > *right) - (*left < *right);
}

static struct lh_error *lock_nodes(struct transaction *tx, const char *const *nodes, size_t count)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    int64_t *keys = LH_NEW(&arena, int64_t, count + 1);
    LH_TRY_ALLOC(keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = lock_key(LOCK_NODE, nodes[i]);
    lh_sort(keys, count, sizeof *keys, compare_keys);
    LH_TRY(database_run(tx->database, "SELECT pg_advisory_xact_lock_shared($1)",
                        SQL_VALUES(sql_number(lock_key(LOCK_WRITERS, NULL)))));
    for (size_t i = 0; i < count; i++)
        if (i == 0 || keys[i] != keys[i - 1])
            LH_TRY(lock(tx, keys[i]));
    return database_wait(tx->database);
}

struct lh_error *store_begin_node_write(struct store *store, const char *const *nodes, size_t count,
                                        struct transaction *tx)
{
    LH_TRY(take_writer(store, tx));
    tx->has_common_lock = !store->is_shared;
    return store->is_shared ? end_on_failure(tx, lock_nodes(tx, nodes, count)) : NULL;
}

struct lh_error *transaction_lock_common(struct transaction *tx)
{
    if (tx->has_common_lock)
        return NULL;
    tx->has_common_lock = true;
    return lock(tx, lock_key(LOCK_COMMON, NULL));
}

struct lh_error *transaction_commit(struct transaction *tx)
{
    struct lh_error *err = database_commit(tx->database);
    transaction_end(tx);
    return err;
}

static void return_reader(struct store *store, struct database *reader)
{
    // A new connection to PostgreSQL is dear, and an idle one to SQLite keeps a cache.
    size_t most = store->is_shared ? MOST_IDLE_SHARED_READERS : MOST_IDLE_READERS;
    pthread_mutex_lock(&store->readers_lock);
    bool is_kept = store->idle_count < most && !database_is_lost(reader);
    if (is_kept)
        store->idle_readers[store->idle_count++] = reader;
    pthread_mutex_unlock(&store->readers_lock);
    if (!is_kept)
        database_close(reader);
}

void transaction_end(struct transaction *tx)
{
    if (!tx->database)
        return;
    database_roll_back(tx->database);
    if (tx->writes)
        pthread_mutex_unlock(&tx->store->writer_lock);
    else
        return_reader(tx->store, tx->database);
    tx->database = NULL;
}

struct lh_error *store_size(struct transaction *tx, int64_t *bytes)
{
    return database_number(
        tx->database,
        SQL_EITHER("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                   "SELECT pg_database_size(current_database())"),
        NULL, bytes);
}
