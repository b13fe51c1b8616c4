#include "server/store/outbox.h"

#include "proto/pb.h"
#include "server/store/database/database.h"
#include "server/store/messages.h"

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

static struct lh_error *query_events(struct transaction *tx, struct lh_arena *arena,
                                     const char *sql, const struct sql_value *values,
                                     stored_events *events)
{
    return store_read_messages(tx, arena, sql, values, &lh__event__descriptor, events);
}

struct lh_error *store_unrouted_events(struct transaction *tx, struct lh_arena *arena, int64_t most,
                                       stored_events *events)
{
    return query_events(tx, arena,
                        "SELECT body FROM event WHERE is_routed = 0 ORDER BY id LIMIT $1",
                        SQL_VALUES(sql_number(most)), events);
}

struct lh_error *store_set_routed(struct transaction *tx, const Lh__Event *event)
{
    return database_run(tx->database, "UPDATE event SET is_routed = 1 WHERE name = $1",
                        SQL_VALUES(sql_text(event->key)));
}

struct lh_error *store_sweep_events(struct transaction *tx)
{
    LH_TRY(database_run(tx->database,
                        "UPDATE event SET body = NULL WHERE body IS NOT NULL AND is_routed = 1"
                        "  AND NOT EXISTS (SELECT 1 FROM delivery WHERE delivery.event = event.id)",
                        NULL));
    return database_run(tx->database,
                        "DELETE FROM event WHERE body IS NULL"
                        "  AND id <= (SELECT id FROM event ORDER BY id DESC LIMIT 1 OFFSET $1)",
                        SQL_VALUES(sql_number(STORE_MAX_EVENT_KEYS)));
}

struct lh_error *store_add_delivery(struct transaction *tx, const Lh__Event *event,
                                    struct stored_delivery delivery)
{
    return database_run(tx->database,
                        "INSERT INTO delivery (receiver, event, queued_ms, ends)"
                        "  VALUES ($1, (SELECT id FROM event WHERE name = $2), $3, $4)",
                        SQL_VALUES(sql_number(delivery.receiver), sql_text(event->key),
                                   sql_number(delivery.queued_unix_ms), sql_number(delivery.ends)));
}

struct lh_error *store_peek_queue(struct transaction *tx, int64_t receiver, int64_t place,
                                  int64_t *pending, struct stored_delivery *entry)
{
    *pending = 0;
    *entry = (struct stored_delivery){.receiver = receiver};
    struct rows rows = database_query(
        tx->database,
        "SELECT (SELECT count(*) FROM delivery WHERE receiver = $1), event, queued_ms, ends"
        "  FROM delivery WHERE receiver = $1 ORDER BY event LIMIT 1 OFFSET $2",
        SQL_VALUES(sql_number(receiver), sql_number(place)));
    if (rows_next(&rows)) {
        *pending = rows_number(&rows);
        entry->event_id = rows_number(&rows);
        entry->queued_unix_ms = rows_number(&rows);
        entry->ends = (unsigned)rows_number(&rows);
    }
    return rows_finish(&rows);
}

struct lh_error *store_delivery_event(struct transaction *tx, struct lh_arena *arena,
                                      struct stored_delivery delivery, Lh__Event **event)
{
    stored_events found = {0};
    LH_TRY(query_events(tx, arena, "SELECT body FROM event WHERE id = $1",
                        SQL_VALUES(sql_number(delivery.event_id)), &found));
    if (!found.count)
        return lh_error_new(LH_NOT_FOUND, "the outbox names an event that is not in the store");
    *event = found.items[0];
    return NULL;
}

struct lh_error *store_remove_delivery(struct transaction *tx, struct stored_delivery delivery)
{
    return database_run(tx->database, "DELETE FROM delivery WHERE receiver = $1 AND event = $2",
                        SQL_VALUES(sql_number(delivery.receiver), sql_number(delivery.event_id)));
}

struct lh_error *store_start_alert(struct transaction *tx, const Lh__Event *event, bool is_urgent)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Event brief = *event;
    brief.has_details_json = false;
    brief.finding = NULL;
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &brief.base, &body));
    LH_TRY(database_run(tx->database,
                        "INSERT INTO alert VALUES ($1, $2, $3, $4)"
                        "  ON CONFLICT (subject, is_urgent) DO UPDATE SET time_ms = $3, body = $4",
                        SQL_VALUES(sql_text(event->subject), sql_number(is_urgent),
                                   sql_number(event->time_unix_ms), sql_blob(body))));
    return database_run(tx->database,
                        "DELETE FROM alert WHERE (subject, is_urgent) IN (SELECT subject, is_urgent"
                        "  FROM alert ORDER BY time_ms DESC LIMIT $2 OFFSET $1)",
                        SQL_VALUES(sql_number(STORE_MAX_ALERTS), sql_number(INT64_MAX)));
}

struct lh_error *store_end_alert(struct transaction *tx, struct lh_arena *arena,
                                 const char *subject, bool is_urgent, stored_events *ended)
{
    return query_events(tx, arena,
                        "DELETE FROM alert WHERE subject = $1 AND is_urgent = $2 RETURNING body",
                        SQL_VALUES(sql_text(subject), sql_number(is_urgent)), ended);
}

struct lh_error *store_list_alerts(struct transaction *tx, struct lh_arena *arena,
                                   stored_events *alerts)
{
    return query_events(tx, arena, "SELECT body FROM alert ORDER BY time_ms", NULL, alerts);
}
