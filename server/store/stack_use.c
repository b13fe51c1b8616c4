#include "server/store/stack_use.h"

#include "base/map.h"
#include "proto/delta.h"
#include "proto/pb.h"
#include "server/store/compression.h"
#include "server/store/database/database.h"

enum { NOT_STORED = -1, BODIES_AT_ONCE = 64, STACKS_AHEAD = 512 };

static const char select_use[] = "SELECT used_ms FROM stack WHERE id = $1";

struct lh_error *store_expect_stacks(struct transaction *tx, const uint64_t *ids, size_t count,
                                     size_t next, const struct lh_map *known)
{
    if (!store_is_shared(tx->store) || next % STACKS_AHEAD)
        return NULL;
    for (size_t i = next; i < LH_MIN(count, next + STACKS_AHEAD); i++)
        if (!lh_map_find(known, ids[i]))
            LH_TRY(database_read_ahead(tx->database, select_use, SQL_VALUES(sql_bits(ids[i]))));
    return NULL;
}

static struct lh_error *find_use(struct transaction *tx, uint64_t id, int64_t *used_unix_ms)
{
    *used_unix_ms = NOT_STORED;
    return database_number(tx->database, select_use, SQL_VALUES(sql_bits(id)), used_unix_ms);
}

static bool is_stale(int64_t used_unix_ms, int64_t now_unix_ms)
{
    return used_unix_ms != NOT_STORED && used_unix_ms < now_unix_ms - STACK_USE_GRAIN_MS;
}

struct lh_error *store_use_stack(struct transaction *tx, uint64_t id, int64_t now_unix_ms,
                                 bool *is_stored)
{
    int64_t used_unix_ms;
    LH_TRY(find_use(tx, id, &used_unix_ms));
    *is_stored = used_unix_ms != NOT_STORED;
    if (!is_stale(used_unix_ms, now_unix_ms))
        return NULL;
    LH_TRY(transaction_lock_common(tx));
    return store_renew_stack(tx, id, now_unix_ms, true);
}

static struct lh_error *renew_module(struct transaction *tx, int64_t module, int64_t now_unix_ms,
                                     bool is_live)
{
    return database_run(
        tx->database,
        is_live ? "UPDATE module SET used_ms = $2, live_ms = $2 WHERE id = $1 AND live_ms < $3"
                : "UPDATE module SET used_ms = $2 WHERE id = $1 AND used_ms < $3",
        SQL_VALUES(sql_number(module), sql_number(now_unix_ms),
                   sql_number(now_unix_ms - STACK_USE_GRAIN_MS)));
}

struct lh_error *store_use_module(struct transaction *tx, int64_t module, int64_t now_unix_ms)
{
    int64_t live_unix_ms = NOT_STORED;
    LH_TRY(database_number(tx->database, "SELECT live_ms FROM module WHERE id = $1",
                           SQL_VALUES(sql_number(module)), &live_unix_ms));
    if (!is_stale(live_unix_ms, now_unix_ms))
        return NULL;
    LH_TRY(transaction_lock_common(tx));
    return renew_module(tx, module, now_unix_ms, true);
}

struct lh_error *store_renew_stack(struct transaction *tx, uint64_t id, int64_t now_unix_ms,
                                   bool is_live)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, "UPDATE stack SET used_ms = $2 WHERE id = $1 AND used_ms < $2 RETURNING body",
        SQL_VALUES(sql_bits(id), sql_number(now_unix_ms)));
    Lh__Stack *stack = NULL;
    if (rows_next(&rows))
        LH_TRY(lh_pb_unpack(&arena, &lh__stack__descriptor, rows_blob(&rows), &stack));
    LH_TRY(rows_finish(&rows));
    for (size_t i = 0; stack && i < stack->n_modules; i++)
        if (stack->modules[i] && (!i || stack->modules[i] != stack->modules[i - 1]))
            LH_TRY(renew_module(tx, stack->modules[i], now_unix_ms, is_live));
    return NULL;
}

struct lh_error *store_vouch(struct transaction *tx, int64_t process, int64_t now_unix_ms)
{
    return database_run(tx->database, "UPDATE process SET vouched_ms = $2 WHERE id = $1",
                        SQL_VALUES(sql_number(process), sql_number(now_unix_ms)));
}

struct lh_error *store_vouch_first(struct transaction *tx, int64_t process, int64_t now_unix_ms)
{
    return database_run(tx->database,
                        "UPDATE process SET vouched_ms = $2 WHERE id = $1 AND vouched_ms IS NULL",
                        SQL_VALUES(sql_number(process), sql_number(now_unix_ms)));
}

struct lh_error *store_find_unvouched(struct transaction *tx, int64_t before_unix_ms,
                                      int64_t *process)
{
    *process = 0;
    return database_number(
        tx->database, "SELECT id FROM process WHERE vouched_ms < $1 ORDER BY vouched_ms LIMIT 1",
        SQL_VALUES(sql_number(before_unix_ms)), process);
}

struct lh_error *store_earliest_vouching(struct transaction *tx, int64_t *time_unix_ms)
{
    return database_number(tx->database,
                           "SELECT min(vouched_ms) FROM process WHERE vouched_ms IS NOT NULL", NULL,
                           time_unix_ms);
}

static struct lh_error *add_stacks_of(struct lh_bytes stored, struct lh_map *ids)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes body;
    struct lh_delta_summary summary;
    LH_TRY(compression_unpack(&scratch, stored, &body));
    LH_TRY(lh_delta_inspect(&scratch, body, &summary));
    for (size_t i = 0; i < summary.added_count; i++)
        LH_TRY_ALLOC(lh_map_insert(ids, summary.added_stacks[i]));
    return NULL;
}

/// Moves `*age_ms` past what it has read. Nobody can read a damaged body, so that needs no stacks.
static struct lh_error *read_some(struct transaction *tx, int64_t process, int64_t *age_ms,
                                  struct lh_map *ids)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT age_ms, body FROM snapshot WHERE process = $1 AND age_ms >= $2"
        "  ORDER BY age_ms LIMIT $3",
        SQL_VALUES(sql_number(process), sql_number(*age_ms), sql_number(BODIES_AT_ONCE)));
    while (rows_next(&rows)) {
        *age_ms = rows_number(&rows) + 1;
        struct lh_error *err = add_stacks_of(rows_blob(&rows), ids);
        if (err && err->code == LH_NO_MEMORY)
            return err;
        lh_error_free(err);
    }
    return rows_finish(&rows);
}

struct lh_error *store_list_stale_stacks(struct transaction *tx, struct lh_arena *arena,
                                         int64_t process, int64_t now_unix_ms, stack_ids *stale)
{
    LH_AUTO(lh_map_deinit) struct lh_map ids = {0};
    for (int64_t age_ms = 0, before_ms = -1; age_ms != before_ms;) {
        before_ms = age_ms;
        LH_TRY(read_some(tx, process, &age_ms, &ids));
    }
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&ids, &cursor));) {
        int64_t used_unix_ms;
        LH_TRY(find_use(tx, entry->key, &used_unix_ms));
        LH_TRY_ALLOC(!is_stale(used_unix_ms, now_unix_ms) || LH_PUSH(arena, stale, entry->key));
    }
    return NULL;
}
