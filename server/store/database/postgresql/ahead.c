#include "server/store/database/postgresql/ahead.h"

#include <stdlib.h>

#include "base/hash.h"
#include "server/store/database/postgresql/connection.h"

enum { MOST_AHEAD = 4096 }; // a result takes over 2 KiB

/// Returns its hash.
static uint64_t write_key(const char *sql, const struct sql_value *values, struct lh_buffer *key)
{
    lh_buffer_append(key, &sql, sizeof sql);
    for (const struct sql_value *value = values; value && value->type != SQL_END; value++) {
        const int64_t heading[] = {value->is_null, value->number, (int64_t)value->bytes.len};
        lh_buffer_append(key, heading, sizeof heading);
        if (value->bytes.len)
            lh_buffer_append(key, value->bytes.data, value->bytes.len);
    }
    return lh_hash_bytes(0, lh_buffer_bytes(key));
}

struct lh_error *ahead_send(struct connection *connection, const char *sql,
                            const struct sql_value *values)
{
    struct ahead *ahead = &connection->ahead;
    if (ahead->queries.count == MOST_AHEAD)
        return NULL;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer key = {0};
    uint64_t hash = write_key(sql, values, &key);
    LH_TRY(lh_buffer_error(&key));
    if (lh_map_find(&ahead->untaken, hash))
        return NULL;
    LH_TRY_ALLOC(LH_RESERVE(NULL, &ahead->queries, 1));
    LH_TRY(copies_send(connection, sql));
    LH_TRY(connection_send(connection, sql, values));
    struct lh_map_entry *entry = lh_map_insert(&ahead->untaken, hash);
    LH_TRY_ALLOC(entry);
    entry->number = ahead->queries.count++;
    ahead->queries.items[entry->number] = (struct early_query){key, connection->unanswered, NULL};
    key = (struct lh_buffer){0};
    return NULL;
}

bool ahead_keep(struct ahead *ahead, size_t place, PGresult *result)
{
    if (ahead->answered_count == ahead->queries.count ||
        ahead->queries.items[ahead->answered_count].place != place)
        return false;
    ahead->queries.items[ahead->answered_count++].result = result;
    return true;
}

struct lh_error *ahead_take(struct connection *connection, const char *sql,
                            const struct sql_value *values, PGresult **result)
{
    struct ahead *ahead = &connection->ahead;
    if (!ahead->untaken.count)
        return NULL;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer key = {0};
    uint64_t hash = write_key(sql, values, &key);
    LH_TRY(lh_buffer_error(&key));
    const struct lh_map_entry *entry = lh_map_find(&ahead->untaken, hash);
    struct early_query *query = entry ? &ahead->queries.items[entry->number] : NULL;
    if (!query || query->key.len != key.len || memcmp(query->key.data, key.data, key.len) != 0)
        return NULL;
    if (!query->result || connection->failure)
        LH_TRY(connection_settle(connection, NULL));
    *result = query->result;
    query->result = NULL;
    lh_map_remove(&ahead->untaken, hash);
    if (!ahead->untaken.count)
        ahead_clear(ahead);
    return NULL;
}

void ahead_clear(struct ahead *ahead)
{
    for (size_t i = 0; i < ahead->queries.count; i++) {
        lh_buffer_deinit(&ahead->queries.items[i].key);
        PQclear(ahead->queries.items[i].result);
    }
    free(ahead->queries.items);
    lh_map_deinit(&ahead->untaken);
    *ahead = (struct ahead){0};
}
