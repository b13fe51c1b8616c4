#include "server/store/tracked_findings.h"

#include <stdlib.h>

#include "server/store/database/database.h"
#include "server/store/messages.h"

enum { NO_FINDING = -1 };

static struct sql_value sql_id(const char *id)
{
    return sql_number(id ? strtoll(id, NULL, 16) : NO_FINDING);
}

static struct lh_error *read_tracked(struct transaction *tx, struct lh_arena *arena,
                                     const char *sql, const struct sql_value *values,
                                     stored_findings *list)
{
    return store_read_messages(tx, arena, sql, values, &lh__stored_finding__descriptor, list);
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
    return store_read_message(tx, arena, "SELECT body FROM tracked_finding WHERE id = $1",
                              SQL_VALUES(sql_id(id)), &lh__stored_finding__descriptor, stored);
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
    return store_read_messages(
        tx, arena,
        "SELECT body FROM mute WHERE until_ms > $1 ORDER BY until_ms, finding, frame, service",
        SQL_VALUES(sql_number(now_unix_ms)), &lh__mute__descriptor, list);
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
