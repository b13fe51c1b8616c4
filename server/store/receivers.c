#include "server/store/receivers.h"

#include "proto/pb.h"
#include "server/store/database/database.h"
#include "server/store/outbox.h"

static struct lh_error *read_receiver(struct rows *rows, struct lh_arena *arena,
                                      struct stored_receiver *receiver)
{
    int64_t id = rows_number(rows);
    Lh__StoredReceiver *body;
    LH_TRY(lh_pb_unpack(arena, &lh__stored_receiver__descriptor, rows_blob(rows), &body));
    *receiver = (struct stored_receiver){id, body->settings, body->state};
    return NULL;
}

struct lh_error *store_list_receivers(struct transaction *tx, struct lh_arena *arena,
                                      stored_receivers *receivers)
{
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(tx->database, "SELECT id, body FROM receiver ORDER BY name", NULL);
    while (rows_next(&rows)) {
        struct stored_receiver receiver;
        LH_TRY(read_receiver(&rows, arena, &receiver));
        LH_TRY_ALLOC(LH_PUSH(arena, receivers, receiver));
    }
    return rows_finish(&rows);
}

struct lh_error *store_get_receiver(struct transaction *tx, struct lh_arena *arena, int64_t id,
                                    struct stored_receiver *receiver)
{
    *receiver = (struct stored_receiver){0};
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database, "SELECT id, body FROM receiver WHERE id = $1",
                                      SQL_VALUES(sql_number(id)));
    if (rows_next(&rows))
        LH_TRY(read_receiver(&rows, arena, receiver));
    return rows_finish(&rows);
}

struct lh_error *store_save_receiver(struct transaction *tx, const struct stored_receiver *receiver)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__StoredReceiver stored = LH__STORED_RECEIVER__INIT;
    stored.settings = receiver->settings;
    stored.state = receiver->state;
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &stored.base, &body));
    return database_run(tx->database,
                        "INSERT INTO receiver (name, body) VALUES ($1, $2)"
                        "  ON CONFLICT (name) DO UPDATE SET body = $2",
                        SQL_VALUES(sql_text(receiver->settings->name), sql_blob(body)));
}

struct lh_error *store_remove_receiver(struct transaction *tx, int64_t id)
{
    const struct sql_value *values = SQL_VALUES(sql_number(id));
    LH_TRY(database_run(tx->database, "DELETE FROM receiver WHERE id = $1", values));
    LH_TRY(database_run(tx->database, "DELETE FROM delivery WHERE receiver = $1", values));
    return store_sweep_events(tx);
}
