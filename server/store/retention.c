#include "server/store/retention.h"

#include "base/hash.h"
#include "server/store/counters/sql_owner.h"

struct lh_error *store_load_retention(struct transaction *tx, struct retention_state *state)
{
    *state = (struct retention_state){.hurried_process = NOBODY_TO_HURRY};
    struct rows rows = database_query(
        tx->database,
        "SELECT turn, clock_ms, all_ms, hourly_ms, daily_ms, max_bytes, cuts, changed_ms,"
        "  is_at_floor, is_over, hurried_process FROM retention",
        NULL);
    if (rows_next(&rows)) {
        state->turn = rows_number(&rows);
        state->clock_unix_ms = rows_number(&rows);
        state->in_force.all_ms = rows_number(&rows);
        state->in_force.hourly_ms = rows_number(&rows);
        state->in_force.daily_ms = rows_number(&rows);
        state->max_bytes = rows_number(&rows);
        state->cuts = rows_number(&rows);
        state->changed_unix_ms = rows_number(&rows);
        state->is_at_floor = rows_number(&rows);
        state->is_over = rows_number(&rows);
        state->hurried_process = rows_number(&rows);
    }
    return rows_finish(&rows);
}

struct lh_error *store_read_retention_clock(struct transaction *tx, int64_t *clock_unix_ms)
{
    return database_number(tx->database, "SELECT clock_ms FROM retention", NULL, clock_unix_ms);
}

struct lh_error *store_save_retention(struct transaction *tx, struct retention_state *state)
{
    int64_t turn = 0;
    LH_TRY(database_number(tx->database, "DELETE FROM retention RETURNING turn", NULL, &turn));
    if (turn != state->turn)
        return lh_error_new(LH_UNAVAILABLE, "another server is thinning the history");
    const struct retention_policy *policy = &state->in_force;
    state->turn++;
    return database_run(
        tx->database, "INSERT INTO retention VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
        SQL_VALUES(sql_number(state->turn), sql_number(state->clock_unix_ms),
                   sql_number(policy->all_ms), sql_number(policy->hourly_ms),
                   sql_number(policy->daily_ms), sql_number(state->max_bytes),
                   sql_number(state->cuts), sql_number(state->changed_unix_ms),
                   sql_number(state->is_at_floor), sql_number(state->is_over),
                   sql_number(state->hurried_process)));
}

static void read_process(struct rows *rows, struct lh_arena *arena, struct upkeep *upkeep)
{
    struct life *life = &upkeep->life;
    upkeep->owner.process = rows_number(rows);
    upkeep->key = (uint64_t)rows_number(rows);
    upkeep->pid = rows_number(rows);
    upkeep->snapshots.hourly = rows_number(rows);
    upkeep->snapshots.daily = rows_number(rows);
    life->started_unix_ms = rows_number(rows);
    life->has_ended = rows_has_value(rows);
    life->ended_unix_ms = rows_number(rows);
    life->end_is_presumed = rows_number(rows);
    life->has_snapshots = rows_has_value(rows);
    upkeep->last_age_ms = rows_number(rows);
    upkeep->last_snapshot_unix_ms = rows_number(rows);
    upkeep->exit_reason = rows_text(rows, arena);
}

#define ARE_DUE " WHERE due_ms <= $1 ORDER BY due_ms LIMIT $2"

static const char select_due_nodes[] = "SELECT name, due_ms, hourly_ms, daily_ms, last_seen_ms, "
                                       "clock_ms, is_imported FROM node" ARE_DUE;
static const char select_due_processes[] =
    "SELECT node, due_ms, hourly_ms, daily_ms,"
    "  (SELECT last_seen_ms FROM node WHERE name = process.node),"
    "  (SELECT clock_ms FROM node WHERE name = process.node),"
    "  CASE WHEN file_key IS NULL THEN 0 ELSE 1 END, id, key, pid, hourly_age_ms, daily_age_ms,"
    "  started_ms, coalesce(ended_ms, last_ms), end_is_presumed,"
    "  last_age_ms, last_snapshot_ms, exit_reason FROM process" AND_TAIL ARE_DUE;

struct lh_error *store_list_due(struct transaction *tx, struct lh_arena *arena, bool of_nodes,
                                int64_t now_unix_ms, int64_t most, upkeeps *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(tx->database, of_nodes ? select_due_nodes : select_due_processes,
                       SQL_VALUES(sql_number(now_unix_ms), sql_number(most)));
    while (rows_next(&rows)) {
        struct upkeep upkeep = {.node = rows_text(&rows, arena)};
        upkeep.due_unix_ms = rows_number(&rows);
        upkeep.samples.hourly = rows_number(&rows);
        upkeep.samples.daily = rows_number(&rows);
        bool was_seen = rows_has_value(&rows);
        int64_t seen_unix_ms = rows_number(&rows);
        upkeep.last_seen_unix_ms = was_seen ? seen_unix_ms : INT64_MAX;
        upkeep.node_clock_unix_ms = rows_number(&rows);
        upkeep.life.is_imported = rows_number(&rows);
        if (of_nodes) {
            upkeep.owner.node = upkeep.node;
            upkeep.key = lh_hash_text(0, upkeep.node);
        } else {
            read_process(&rows, arena, &upkeep);
        }
        LH_TRY_ALLOC(upkeep.node && LH_PUSH(arena, list, upkeep));
    }
    return rows_finish(&rows);
}

static const char *select_standing(struct sample_owner owner)
{
    static const char of_node[] = "SELECT due_ms, 0, 0 FROM node WHERE name = $1";
    static const char of_process[] =
        "SELECT due_ms, coalesce(ended_ms, last_ms), end_is_presumed FROM process WHERE id = $1";
    return owner.node ? of_node : of_process;
}

struct lh_error *store_expect_upkeep(struct transaction *tx, const struct upkeep *listed)
{
    return database_read_ahead(tx->database, select_standing(listed->owner),
                               SQL_VALUES(sql_owner(listed->owner)));
}

struct lh_error *store_recheck_upkeep(struct transaction *tx, const struct upkeep *listed,
                                      bool *has_changed)
{
    struct rows rows = database_query(tx->database, select_standing(listed->owner),
                                      SQL_VALUES(sql_owner(listed->owner)));
    *has_changed = !rows_next(&rows) || rows_number(&rows) != listed->due_unix_ms ||
                   rows_number(&rows) != listed->life.ended_unix_ms ||
                   rows_number(&rows) != listed->life.end_is_presumed;
    return rows_finish(&rows);
}

struct lh_error *store_save_upkeep(struct transaction *tx, const struct upkeep *upkeep)
{
    if (upkeep->owner.node)
        return database_run(
            tx->database,
            "UPDATE node SET due_ms = $2, hourly_ms = $3, daily_ms = $4 WHERE name = $1",
            SQL_VALUES(sql_text(upkeep->node), sql_number(upkeep->due_unix_ms),
                       sql_number(upkeep->samples.hourly), sql_number(upkeep->samples.daily)));
    struct sql_value id = sql_number(upkeep->owner.process);
    struct sql_value daily_age = sql_number(upkeep->snapshots.daily);
    if (upkeep->snapshots.daily)
        LH_TRY(database_run(tx->database,
                            "DELETE FROM asked_snapshot WHERE process = $1 AND age_ms < $2",
                            SQL_VALUES(id, daily_age)));
    return database_run(tx->database,
                        "UPDATE process SET due_ms = $2, hourly_ms = $3, daily_ms = $4,"
                        "  hourly_age_ms = $5, daily_age_ms = $6 WHERE id = $1",
                        SQL_VALUES(id, sql_number(upkeep->due_unix_ms),
                                   sql_number(upkeep->samples.hourly),
                                   sql_number(upkeep->samples.daily),
                                   sql_number(upkeep->snapshots.hourly), daily_age));
}

struct lh_error *store_hurry_visits(struct transaction *tx, int64_t most, int64_t *process)
{
    struct sql_value after = sql_number(*process), at_once = sql_number(UPKEEP_AT_ONCE);
    *process = NOBODY_TO_HURRY;
    LH_TRY(database_number(
        tx->database,
        "SELECT max(id) FROM (SELECT id FROM process WHERE id > $1 ORDER BY id LIMIT $2) AS few",
        SQL_VALUES(after, sql_number(most)), process));
    if (*process == NOBODY_TO_HURRY)
        return database_run(tx->database, "UPDATE node SET due_ms = $1", SQL_VALUES(at_once));
    return database_run(tx->database, "UPDATE process SET due_ms = $3 WHERE id > $1 AND id <= $2",
                        SQL_VALUES(after, sql_number(*process), at_once));
}

struct lh_error *store_find_slowest_clock(struct transaction *tx, int64_t *now_unix_ms)
{
    return database_number(
        tx->database, "SELECT min(clock_ms) FROM node WHERE last_seen_ms >= $1 AND clock_ms < $1",
        SQL_VALUES(sql_number(*now_unix_ms)), now_unix_ms);
}

struct lh_error *store_find_oldest_snapshot(struct transaction *tx, int64_t *time_unix_ms)
{
    return database_number(tx->database, "SELECT time_ms FROM snapshot ORDER BY id LIMIT 1", NULL,
                           time_unix_ms);
}

struct lh_error *store_find_earliest_due(struct transaction *tx, int64_t *due_unix_ms)
{
    return database_number(tx->database, "SELECT min(due_ms) FROM process WHERE due_ms > $1",
                           SQL_VALUES(sql_number(UPKEEP_AT_ONCE)), due_unix_ms);
}
