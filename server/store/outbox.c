#include "server/store/outbox.h"

#include "proto/pb.h"
#include "server/store/database.h"

struct lh_error *store_add_event(struct transaction *tx, const Lh__Event *event)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &event->base, &body));
    return database_run(
        tx->database,
        "INSERT INTO event (name, time_ms, is_routed, body) VALUES ($1, $2, 0, $3)"
        "  ON CONFLICT (name) DO NOTHING",
        SQL_VALUES(sql_text(event->key), sql_number(event->time_unix_ms), sql_blob(body)));
}

struct lh_error *store_unrouted_events(struct transaction *tx, struct lh_arena *arena, int64_t most,
                                       stored_events *events)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, "SELECT body FROM event WHERE is_routed = 0 ORDER BY id LIMIT $1",
        SQL_VALUES(sql_number(most)));
    while (rows_next(&rows)) {
        Lh__Event *event;
        LH_TRY(lh_pb_unpack(arena, &lh__event__descriptor, rows_blob(&rows), &event));
        LH_TRY_ALLOC(LH_PUSH(arena, events, event));
    }
    return rows_finish(&rows);
}
