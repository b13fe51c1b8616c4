#include "server/store/hunts.h"

#include "server/store/database/database.h"

struct lh_error *store_newest_hunt_id(struct transaction *tx, int64_t *id)
{
    *id = 0;
    return database_number(tx->database, "SELECT max(id) FROM hunt", NULL, id);
}

struct lh_error *store_find_hunt_id(struct transaction *tx, const char *key, int64_t *id)
{
    *id = 0;
    return database_number(tx->database, "SELECT id FROM hunt WHERE start_key = $1",
                           SQL_VALUES(sql_text(key)), id);
}

struct lh_error *store_add_hunt(struct transaction *tx, int64_t id, const char *key,
                                struct lh_bytes body)
{
    LH_TRY(database_run(tx->database, "DELETE FROM hunt WHERE id <= $1 AND is_at_rest = 1",
                        SQL_VALUES(sql_number(id - STORE_HUNTS_KEPT))));
    return database_run(tx->database,
                        "INSERT INTO hunt (id, start_key, is_at_rest, body) VALUES ($1, $2, 0, $3)",
                        SQL_VALUES(sql_number(id), sql_text(key), sql_blob(body)));
}

struct lh_error *store_update_hunt(struct transaction *tx, int64_t id, struct lh_bytes body,
                                   bool is_at_rest)
{
    return database_run(tx->database, "UPDATE hunt SET body = $2, is_at_rest = $3 WHERE id = $1",
                        SQL_VALUES(sql_number(id), sql_blob(body), sql_number(is_at_rest)));
}

struct lh_error *store_stop_hunt(struct transaction *tx, int64_t id, const char *by)
{
    return database_run(tx->database,
                        "UPDATE hunt SET stopped_by = $2 WHERE id = $1 AND stopped_by IS NULL",
                        SQL_VALUES(sql_number(id), sql_text(by)));
}

static struct lh_error *read_hunts(struct rows *rows, struct lh_arena *arena, stored_hunts *hunts)
{
    while (rows_next(rows)) {
        struct stored_hunt hunt = {.id = rows_number(rows)};
        hunt.stopped_by = rows_text(rows, arena);
        struct lh_bytes body = rows_blob(rows);
        hunt.body = (struct lh_bytes){lh_arena_copy(arena, body.data, body.len), body.len};
        LH_TRY_ALLOC(hunt.body.data);
        LH_TRY(lh_pb_unpack(arena, &lh__hunt_record__descriptor, body, (void *)&hunt.record));
        LH_TRY_ALLOC(LH_PUSH(arena, hunts, hunt));
    }
    return rows_finish(rows);
}

struct lh_error *store_get_hunt_from(struct transaction *tx, struct lh_arena *arena, int64_t id,
                                     struct stored_hunt *hunt)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT id, stopped_by, body FROM hunt WHERE id <= $1 ORDER BY id DESC LIMIT 1",
        SQL_VALUES(sql_number(id)));
    stored_hunts found = {0};
    LH_TRY(read_hunts(&rows, arena, &found));
    *hunt = found.count ? found.items[0] : (struct stored_hunt){0};
    return NULL;
}

struct lh_error *store_list_busy_hunts(struct transaction *tx, struct lh_arena *arena,
                                       stored_hunts *hunts)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, "SELECT id, stopped_by, body FROM hunt WHERE is_at_rest = 0 ORDER BY id",
        NULL);
    return read_hunts(&rows, arena, hunts);
}
