#include "server/store/snapshots.h"

#include "server/store/compression.h"
#include "server/store/database/database.h"

struct lh_error *store_add_snapshot(struct transaction *tx, const struct process_tail *tail,
                                    const struct lh_delta_summary *summary, struct lh_bytes body)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes stored;
    // Deltas are too small and too dense to shrink.
    LH_TRY(compression_pack(&arena, body,
                            summary->is_keyframe ? COMPRESSION_QUICK : COMPRESSION_NONE, &stored));
    struct sql_value process = sql_number(tail->id), age = sql_number(summary->age_ms),
                     time = sql_number(summary->time_unix_ms),
                     keyframe_age = summary->is_keyframe ? age : sql_number(tail->keyframe_age_ms);
    LH_TRY(database_append(
        tx->database,
        "INSERT INTO snapshot (process, age_ms, keyframe_age_ms, time_ms, final, body, paused,"
        "  resumed_age_ms, service) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        SQL_VALUES(process, age, keyframe_age, time, sql_number(summary->final), sql_blob(stored),
                   sql_number(summary->paused), sql_number(summary->resumed_age_ms),
                   sql_text(tail->service))));
    // Types are watched from their first snapshot on, as a heap is from an attach.
    if (!tail->has_snapshot && summary->live_bytes[LH__KIND__MANAGED])
        LH_TRY(
            database_run(tx->database,
                         "UPDATE process SET origin_ms = $2 WHERE id = $1 AND types_of IS NOT NULL",
                         SQL_VALUES(process, age)));
    return database_run(
        tx->database,
        tail->has_snapshot ? "UPDATE tail SET last_age_ms = $2, last_keyframe_age_ms = $3,"
                             "  last_snapshot_ms = $4, last_row_count = $5, live_bytes = $6"
                             "  WHERE process = $1"
                           : "INSERT INTO tail VALUES ($1, $2, $3, $5, $4, $6)",
        SQL_VALUES(process, age, keyframe_age, time, sql_number((int64_t)summary->row_count),
                   sql_number(summary->live_bytes[LH__KIND__HEAP])));
}

#define SELECT_PLACE                                                                               \
    "SELECT id, process, age_ms, keyframe_age_ms, final, paused, resumed_age_ms FROM snapshot "    \
    "WHERE "

static struct lh_error *find_place(struct transaction *tx, const char *sql,
                                   const struct sql_value *values, struct snapshot_place *place)
{
    *place = (struct snapshot_place){0};
    struct rows rows = database_query(tx->database, sql, values);
    if (rows_next(&rows)) {
        place->id = rows_number(&rows);
        place->process = rows_number(&rows);
        place->age_ms = rows_number(&rows);
        place->keyframe_age_ms = rows_number(&rows);
        place->final = rows_number(&rows);
        place->paused = rows_number(&rows);
        place->resumed_age_ms = rows_number(&rows);
    }
    return rows_finish(&rows);
}

struct lh_error *store_find_snapshot(struct transaction *tx, int64_t id,
                                     struct snapshot_place *place)
{
    return find_place(tx, SELECT_PLACE "id = $1", SQL_VALUES(sql_number(id)), place);
}

static const char select_from[] =
    SELECT_PLACE "process = $1 AND age_ms >= $2 ORDER BY age_ms LIMIT 1";

struct lh_error *store_expect_snapshot_from(struct transaction *tx, int64_t process, int64_t age_ms)
{
    return database_read_ahead(tx->database, select_from,
                               SQL_VALUES(sql_number(process), sql_number(age_ms)));
}

struct lh_error *store_find_snapshot_from(struct transaction *tx, int64_t process, int64_t age_ms,
                                          struct snapshot_place *place)
{
    return find_place(tx, select_from, SQL_VALUES(sql_number(process), sql_number(age_ms)), place);
}

struct lh_error *store_find_snapshot_below(struct transaction *tx, int64_t process, int64_t age_ms,
                                           struct snapshot_place *place)
{
    return find_place(tx, SELECT_PLACE "process = $1 AND age_ms < $2 ORDER BY age_ms DESC LIMIT 1",
                      SQL_VALUES(sql_number(process), sql_number(age_ms)), place);
}

// A node's clock may have been set back, so an end of the whole history is found by age. Only where
// that end is outside the range is the range's edge found by time.
#define SELECT_END(order, condition)                                                               \
    SELECT_PLACE "id = (SELECT id FROM snapshot WHERE process = $1 AND " condition                 \
                 "  ORDER BY age_ms " order " LIMIT 1) AND time_ms BETWEEN $2 AND $3"
#define SELECT_EDGE(order, condition)                                                              \
    SELECT_PLACE "process = $1 AND time_ms BETWEEN $2 AND $3 AND " condition                       \
                 "  ORDER BY time_ms " order ", id " order " LIMIT 1"

struct lh_error *store_find_first_snapshot(struct transaction *tx, int64_t process,
                                           struct time_range range, struct snapshot_place *place)
{
    const struct sql_value *values = SQL_VALUES(
        sql_number(process), sql_number(range.since_unix_ms), sql_number(range.until_unix_ms));
    LH_TRY(find_place(tx, SELECT_END("ASC", "TRUE"), values, place));
    return place->id ? NULL : find_place(tx, SELECT_EDGE("ASC", "TRUE"), values, place);
}

struct lh_error *store_find_last_snapshot(struct transaction *tx, int64_t process,
                                          struct time_range range, bool may_be_final,
                                          struct snapshot_place *place)
{
    const struct sql_value *values =
        SQL_VALUES(sql_number(process), sql_number(range.since_unix_ms),
                   sql_number(range.until_unix_ms), sql_number(may_be_final));
    LH_TRY(find_place(tx, SELECT_END("DESC", "final <= $4"), values, place));
    return place->id ? NULL : find_place(tx, SELECT_EDGE("DESC", "final <= $4"), values, place);
}

struct lh_error *store_find_last_sampled(struct transaction *tx, int64_t process,
                                         struct time_range range, struct snapshot_place *place)
{
    return find_place(tx, SELECT_EDGE("DESC", "final = 0 AND paused = 0"),
                      SQL_VALUES(sql_number(process), sql_number(range.since_unix_ms),
                                 sql_number(range.until_unix_ms)),
                      place);
}

struct lh_error *store_summarize_snapshot(struct transaction *tx, struct lh_arena *arena,
                                          int64_t id, struct lh_delta_summary *summary)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database, "SELECT body FROM snapshot WHERE id = $1",
                                      SQL_VALUES(sql_number(id)));
    if (!rows_next(&rows)) {
        LH_TRY(rows_finish(&rows));
        return lh_error_new(LH_NOT_FOUND, "the snapshot is no longer stored");
    }
    struct lh_bytes body;
    LH_TRY(compression_unpack(arena, rows_blob(&rows), &body));
    return lh_delta_inspect(arena, body, summary);
}

static const char select_bodies[] =
    "SELECT body FROM snapshot WHERE process = $1 AND age_ms BETWEEN $2 AND $3 ORDER BY age_ms";

struct lh_error *store_expect_replay(struct transaction *tx, int64_t from_age_ms,
                                     const struct snapshot_place *place)
{
    return database_read_ahead(
        tx->database, select_bodies,
        SQL_VALUES(sql_number(place->process), sql_number(from_age_ms), sql_number(place->age_ms)));
}

struct lh_error *store_replay(struct transaction *tx, int64_t from_age_ms,
                              const struct snapshot_place *place, struct lh_replay *replay)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, select_bodies,
        SQL_VALUES(sql_number(place->process), sql_number(from_age_ms), sql_number(place->age_ms)));
    while (rows_next(&rows)) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        struct lh_bytes body;
        LH_TRY(compression_unpack(&arena, rows_blob(&rows), &body));
        LH_TRY(lh_replay_apply(replay, body));
    }
    return rows_finish(&rows);
}
