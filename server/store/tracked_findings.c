#include "server/store/tracked_findings.h"

#include <stdlib.h>

#include "server/store/database/database.h"

enum { NO_FINDING = -1 };

static struct sql_value sql_id(const char *id)
{
    return sql_number(id ? strtoll(id, NULL, 16) : NO_FINDING);
}

static struct lh_error *read_tracked(struct transaction *tx, struct lh_arena *arena,
                                     const char *sql, const struct sql_value *values,
                                     stored_findings *list)
{
    LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, sql, values);
    while (rows_next(&rows)) {
        Lh__StoredFinding *stored;
        LH_TRY(lh_pb_unpack(arena, &lh__stored_finding__descriptor, rows_blob(&rows), &stored));
        LH_TRY_ALLOC(LH_PUSH(arena, list, stored));
    }
    return rows_finish(&rows);
}

struct lh_error *store_list_tracked(struct transaction *tx, struct lh_arena *arena,
                                    const char *service, stored_findings *list)
{
    return read_tracked(tx, arena,
                        service ? "SELECT body FROM tracked_finding WHERE service = $1 ORDER BY id"
                                : "SELECT body FROM tracked_finding ORDER BY id",
                        SQL_VALUES(sql_text(service)), list);
}

struct lh_error *store_get_tracked(struct transaction *tx, struct lh_arena *arena, const char *id,
                                   Lh__StoredFinding **stored)
{
    stored_findings list = {0};
    LH_TRY(read_tracked(tx, arena, "SELECT body FROM tracked_finding WHERE id = $1",
                        SQL_VALUES(sql_id(id)), &list));
    *stored = list.count ? list.items[0] : NULL;
    return NULL;
}

struct lh_error *store_list_tracked_due(struct transaction *tx, struct lh_arena *arena,
                                        int64_t now_unix_ms, int64_t most, stored_findings *list)
{
    return read_tracked(
        tx, arena, "SELECT body FROM tracked_finding WHERE due_ms <= $1 ORDER BY due_ms LIMIT $2",
        SQL_VALUES(sql_number(now_unix_ms), sql_number(most)), list);
}

struct lh_error *store_put_tracked(struct transaction *tx, const Lh__StoredFinding *stored,
                                   int64_t due_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &stored->base, &body));
    const Lh__Finding *finding = stored->shown->finding;
    bool has_ended = stored->stage == LH__STORED_FINDING__STAGE__FIXED ||
                     stored->stage == LH__STORED_FINDING__STAGE__LAPSED;
    return database_run(tx->database,
                        "INSERT INTO tracked_finding (id, service, ended_ms, due_ms, body)"
                        "  VALUES ($1, $2, $3, $4, $5)"
                        "  ON CONFLICT (id) DO UPDATE SET ended_ms = $3, due_ms = $4, body = $5",
                        SQL_VALUES(sql_id(finding->id), sql_text(finding->service),
                                   sql_number_if(has_ended, stored->shown->changed_unix_ms),
                                   sql_number(due_unix_ms), sql_blob(body)));
}

struct lh_error *store_delete_tracked(struct transaction *tx, const char *id)
{
    return database_run(tx->database, "DELETE FROM tracked_finding WHERE id = $1",
                        SQL_VALUES(sql_id(id)));
}

/// Among a service's; with NULL, among all.
static struct lh_error *make_room(struct transaction *tx, const char *service, int64_t most,
                                  bool *has_room)
{
    const struct sql_value *values = SQL_VALUES(sql_text(service));
    int64_t count = 0;
    LH_TRY(database_number(tx->database,
                           service ? "SELECT count(*) FROM tracked_finding WHERE service = $1"
                                   : "SELECT count(*) FROM tracked_finding",
                           values, &count));
    *has_room = count < most;
    if (*has_room)
        return NULL;
    LH_TRY(database_run(tx->database,
                        "DELETE FROM tracked_finding WHERE id IN (SELECT id FROM tracked_finding"
                        "  WHERE ended_ms IS NOT NULL AND service = coalesce($1, service)"
                        "  ORDER BY ended_ms LIMIT 1)",
                        values));
    return database_has_changed(tx->database, has_room);
}

struct lh_error *store_make_room_to_track(struct transaction *tx, const char *service,
                                          struct tracked_bounds bounds, bool *has_room)
{
    LH_TRY(make_room(tx, service, bounds.of_a_service, has_room));
    return *has_room ? make_room(tx, NULL, bounds.in_all, has_room) : NULL;
}

struct lh_error *store_list_mutes(struct transaction *tx, struct lh_arena *arena,
                                  int64_t now_unix_ms, stored_mutes *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT body FROM mute WHERE until_ms > $1 ORDER BY until_ms, finding, frame, service",
        SQL_VALUES(sql_number(now_unix_ms)));
    while (rows_next(&rows)) {
        Lh__Mute *mute;
        LH_TRY(lh_pb_unpack(arena, &lh__mute__descriptor, rows_blob(&rows), &mute));
        LH_TRY_ALLOC(LH_PUSH(arena, list, mute));
    }
    return rows_finish(&rows);
}

#define MUTE_KEY(mute)                                                                             \
    sql_id((mute)->finding_id), sql_text((mute)->frame ? (mute)->frame : ""),                      \
        sql_text((mute)->service ? (mute)->service : "")

struct lh_error *store_put_mute(struct transaction *tx, const Lh__Mute *mute)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &mute->base, &body));
    LH_TRY(database_run(tx->database, "DELETE FROM mute WHERE until_ms <= $1",
                        SQL_VALUES(sql_number(mute->since_unix_ms))));
    return database_run(
        tx->database,
        "INSERT INTO mute (finding, frame, service, until_ms, body) VALUES ($1, $2, $3, $4, $5)"
        "  ON CONFLICT (finding, frame, service) DO UPDATE SET until_ms = $4, body = $5",
        SQL_VALUES(MUTE_KEY(mute), sql_number(mute->until_unix_ms), sql_blob(body)));
}

struct lh_error *store_delete_mute(struct transaction *tx, const Lh__Mute *mute)
{
    return database_run(tx->database,
                        "DELETE FROM mute WHERE finding = $1 AND frame = $2 AND service = $3",
                        SQL_VALUES(MUTE_KEY(mute)));
}

static struct lh_error *read_counts(struct transaction *tx, struct lh_arena *arena, int64_t last_id,
                                    int64_t newest_id, service_counts *counts)
{
    // A cross join keeps the planner from walking all processes in order of service.
    const char *sql =
        last_id == STORE_NO_SNAPSHOT_SEEN
            ? "SELECT service, count(*) FROM tail CROSS JOIN process WHERE id = tail.process"
              "  GROUP BY service"
            : "SELECT process.service, count(*) FROM snapshot CROSS JOIN process"
              "  WHERE snapshot.id > $1 AND snapshot.id <= $2 AND process.id = snapshot.process"
              "  GROUP BY process.service";
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(tx->database, sql, SQL_VALUES(sql_number(last_id), sql_number(newest_id)));
    while (rows_next(&rows)) {
        struct service_count count = {.service = rows_text(&rows, arena)};
        count.count = rows_number(&rows);
        LH_TRY_ALLOC(LH_PUSH(arena, counts, count));
    }
    return rows_finish(&rows);
}

/// The newest id, and whether any between `last_id` and it is lacking.
static struct lh_error *find_newest(struct store *store, int64_t last_id, int64_t *newest_id,
                                    bool *has_holes)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    *newest_id = LH_MAX(last_id, 0);
    LH_TRY(database_number(tx.database, "SELECT max(id) FROM snapshot", NULL, newest_id));
    *has_holes = store_is_shared(store) && *newest_id > last_id;
    if (!*has_holes || last_id == STORE_NO_SNAPSHOT_SEEN)
        return NULL;
    int64_t count = 0;
    LH_TRY(database_number(tx.database, "SELECT count(*) FROM snapshot WHERE id > $1",
                           SQL_VALUES(sql_number(last_id)), &count));
    *has_holes = count < *newest_id - last_id;
    return NULL;
}

struct lh_error *store_count_news(struct store *store, struct lh_arena *arena, int64_t *last_id,
                                  service_counts *counts)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    int64_t newest_id;
    bool has_holes;
    LH_TRY(find_newest(store, *last_id, &newest_id, &has_holes));
    // Another server may have drawn those ids, and be about to commit. A writer waits for that.
    if (has_holes)
        LH_TRY(store_begin_write(store, &tx));
    transaction_end(&tx);
    if (newest_id != *last_id) {
        LH_TRY(store_begin_read(store, &tx));
        LH_TRY(read_counts(&tx, arena, *last_id, newest_id, counts));
    }
    *last_id = newest_id;
    return NULL;
}
