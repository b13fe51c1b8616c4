#include "server/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/file.h"
#include "server/store/schema.h"

enum { MOST_IDLE_READERS = 4 };

struct store {
    char *path;
    pthread_mutex_t writer_lock, readers_lock;
    struct database *writer;
    struct database *idle_readers[MOST_IDLE_READERS];
    size_t idle_count;
};

static struct lh_error *open_writer(struct store *store)
{
    // The file holds the CA's key. SQLite gives its log the same mode.
    int fd = open(store->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return lh_error_errno(errno, "cannot create it");
    lh_close(&fd);
    LH_TRY(database_open(store->path, true, &store->writer));
    return schema_migrate(store->writer);
}

struct lh_error *store_open(const char *path, struct store **opened)
{
    struct store *store = calloc(1, sizeof *store);
    LH_TRY_ALLOC(store);
    pthread_mutex_init(&store->writer_lock, NULL);
    pthread_mutex_init(&store->readers_lock, NULL);
    store->path = strdup(path);
    struct lh_error *err = store->path ? open_writer(store) : lh_error_no_memory();
    if (err) {
        store_close(store);
        return lh_error_wrap(err, "opening the store %s", path);
    }
    *opened = store;
    return NULL;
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
    free(store->path);
    free(store);
}

static struct lh_error *begin(struct transaction *tx, const char *sql)
{
    struct lh_error *err = database_run(tx->database, sql, NULL);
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
    if (!tx->database)
        LH_TRY(database_open(store->path, false, &tx->database));
    return begin(tx, "BEGIN");
}

struct lh_error *store_begin_write(struct store *store, struct transaction *tx)
{
    pthread_mutex_lock(&store->writer_lock);
    *tx = (struct transaction){.store = store, .database = store->writer};
    return begin(tx, "BEGIN IMMEDIATE");
}

struct lh_error *transaction_commit(struct transaction *tx)
{
    struct lh_error *err = database_run(tx->database, "COMMIT", NULL);
    transaction_end(tx);
    return err;
}

static void return_reader(struct store *store, struct database *reader)
{
    pthread_mutex_lock(&store->readers_lock);
    bool has_room = store->idle_count < MOST_IDLE_READERS;
    if (has_room)
        store->idle_readers[store->idle_count++] = reader;
    pthread_mutex_unlock(&store->readers_lock);
    if (!has_room)
        database_close(reader);
}

void transaction_end(struct transaction *tx)
{
    if (!tx->database)
        return;
    if (database_is_in_transaction(tx->database))
        lh_error_free(database_run(tx->database, "ROLLBACK", NULL));
    if (tx->database == tx->store->writer)
        pthread_mutex_unlock(&tx->store->writer_lock);
    else
        return_reader(tx->store, tx->database);
    tx->database = NULL;
}

struct lh_error *store_size(struct transaction *tx, int64_t *bytes)
{
    return database_number(tx->database,
                           "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                           NULL, bytes);
}
