#include "server/store/line.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "server/store/database/postgresql/notices.h"
#include "server/store/locks.h"

enum { MOST_CHANNEL_BYTES = 63 };

struct store_line {
    struct database *database;
    struct lh_map held; // a lock's key to 1; PostgreSQL would count each taking
};

struct lh_error *store_line_open(struct store *store, struct store_line **opened)
{
    if (!store_is_shared(store))
        return lh_error_new(LH_UNSUPPORTED, "only PostgreSQL can be shared between servers");
    struct store_line *line = calloc(1, sizeof *line);
    LH_TRY_ALLOC(line);
    struct lh_error *err = store_connect(store, &line->database);
    if (err)
        store_line_close(line);
    else
        *opened = line;
    return err;
}

void store_line_close(struct store_line *line)
{
    if (!line)
        return;
    database_close(line->database);
    lh_map_deinit(&line->held);
    free(line);
}

static struct lh_error *check_channel(const char *channel)
{
    size_t length = strspn(channel, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (!length || channel[length] || length > MOST_CHANNEL_BYTES)
        return lh_error_new(LH_USAGE, "'%s' is not the name of a channel", channel);
    return NULL;
}

struct lh_error *store_line_listen(struct store_line *line, const char *channel)
{
    LH_TRY(check_channel(channel));
    char sql[sizeof "LISTEN \"\"" + MOST_CHANNEL_BYTES];
    snprintf(sql, sizeof sql, "LISTEN \"%s\"", channel);
    return database_script(line->database, sql);
}

struct lh_error *store_line_wait(struct store_line *line, int timeout_ms, int wake_fd,
                                 bool *has_heard)
{
    return notices_wait(line->database, timeout_ms, wake_fd, has_heard);
}

struct lh_error *store_line_notify(struct store_line *line, const char *channel)
{
    LH_TRY(check_channel(channel));
    return database_run(line->database, "SELECT pg_notify(encode($1, 'escape'), '')",
                        SQL_VALUES(sql_text(channel)));
}

struct lh_error *store_line_try_lock(struct store_line *line, const char *name, bool *is_held)
{
    int64_t key = lock_key(LOCK_OF_LINE, name), granted = 0;
    struct lh_map_entry *entry = lh_map_insert(&line->held, (uint64_t)key);
    LH_TRY_ALLOC(entry);
    *is_held = false;
    LH_TRY(database_number(line->database,
                           entry->number ? "SELECT 1" : "SELECT pg_try_advisory_lock($1)",
                           SQL_VALUES(sql_number(key)), &granted));
    entry->number = *is_held = granted;
    return NULL;
}

static struct lh_error *look_up_lock(struct database *database, const char *name, bool *is_locked)
{
    int64_t found = 0;
    LH_TRY(database_number(
        database,
        "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1"
        "  AND (classid::bigint << 32 | objid::bigint) = $1"
        "  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        SQL_VALUES(sql_number(lock_key(LOCK_OF_LINE, name))), &found));
    *is_locked = found;
    return NULL;
}

struct lh_error *store_is_locked(struct transaction *tx, const char *name, bool *is_locked)
{
    *is_locked = false;
    return store_is_shared(tx->store) ? look_up_lock(tx->database, name, is_locked) : NULL;
}

struct lh_error *store_line_is_locked(struct store_line *line, const char *name, bool *is_locked)
{
    return look_up_lock(line->database, name, is_locked);
}

struct database *store_line_database(struct store_line *line)
{
    return line->database;
}
