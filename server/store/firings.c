#include "server/store/firings.h"

#include "proto/dump.h"
#include "server/store/database/database.h"

enum standing { PENDING, FOLLOWS, LEADS };

#define SELECT_FIRINGS "SELECT key, rule, arrived_ms, process, age_ms, body FROM trigger_firing"

struct lh_error *store_add_firing(struct transaction *tx, const char *node,
                                  const Lh__FiringReport *told, int64_t now_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Firing firing = LH__FIRING__INIT;
    firing.trigger = "";
    // A clock that is ahead would otherwise keep it first in the list, and fresh for ever.
    firing.time_unix_ms = LH_MIN(told->time_unix_ms, now_unix_ms);
    firing.node = (char *)node;
    firing.service = told->service;
    firing.pid = told->pid;
    firing.private_bytes = told->private_bytes;
    firing.threshold_bytes = told->threshold_bytes;
    firing.has_rise_bytes = told->has_rise_bytes;
    firing.rise_bytes = told->rise_bytes;
    firing.has_limit_bytes = told->has_limit_bytes;
    firing.limit_bytes = told->limit_bytes;
    firing.processes = told->processes;
    firing.pending = true;
    if (told->reason)
        LH_TRY_ALLOC(LH_PB_SAY(&arena, &firing, notes, "No snapshot: %s.", told->reason));
    if (told->dump)
        LH_TRY_ALLOC(firing.dump_id = lh_dump_id_format(&arena, node, told->dump));
    if (told->dump_failure)
        LH_TRY_ALLOC(LH_PB_SAY(&arena, &firing, notes, "No dump: %s.", told->dump_failure));
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &firing.base, &body));
    return database_run(
        tx->database,
        "INSERT INTO trigger_firing"
        "  (node, key, rule, service, time_ms, arrived_ms, process, age_ms, standing, body)"
        "  SELECT $1, $2, id, $4, $5, $6, $7, $8, $9, $10 FROM trigger_rule WHERE id = $3"
        "  ON CONFLICT DO NOTHING",
        SQL_VALUES(sql_text(node), sql_bits(told->key), sql_bits(told->trigger_id),
                   sql_text(told->service), sql_number(firing.time_unix_ms),
                   sql_number(now_unix_ms),
                   sql_number_if(told->has_process, (int64_t)told->process),
                   sql_number(told->age_ms), sql_number(PENDING), sql_blob(body)));
}

static struct lh_error *read_firings(struct transaction *tx, struct lh_arena *arena,
                                     const char *sql, const struct sql_value *values,
                                     stored_firings *list)
{
    LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, sql, values);
    while (rows_next(&rows)) {
        struct stored_firing firing = {.key = (uint64_t)rows_number(&rows)};
        firing.trigger_id = (uint64_t)rows_number(&rows);
        firing.arrived_unix_ms = rows_number(&rows);
        firing.awaits_snapshot = rows_has_value(&rows);
        firing.process = (uint64_t)rows_number(&rows);
        firing.age_ms = rows_number(&rows);
        LH_TRY(lh_pb_unpack(arena, &lh__firing__descriptor, rows_blob(&rows), &firing.shown));
        LH_TRY_ALLOC(LH_PUSH(arena, list, firing));
    }
    return rows_finish(&rows);
}

struct lh_error *store_list_pending_firings(struct transaction *tx, struct lh_arena *arena,
                                            int64_t most, stored_firings *list)
{
    return read_firings(
        tx, arena, SELECT_FIRINGS " WHERE standing = 0 ORDER BY arrived_ms, time_ms, key LIMIT $1",
        SQL_VALUES(sql_number(most)), list);
}

struct lh_error *store_list_firings(struct transaction *tx, struct lh_arena *arena,
                                    uint64_t trigger_id, int64_t most, stored_firings *list,
                                    int64_t *total)
{
    LH_TRY(database_number(tx->database, "SELECT count(*) FROM trigger_firing WHERE rule = $1",
                           SQL_VALUES(sql_bits(trigger_id)), total));
    return read_firings(tx, arena,
                        SELECT_FIRINGS " WHERE rule = $1 ORDER BY time_ms DESC, node, key LIMIT $2",
                        SQL_VALUES(sql_bits(trigger_id), sql_number(most)), list);
}

struct lh_error *store_find_leader(struct transaction *tx, struct lh_arena *arena,
                                   const struct stored_firing *firing, int64_t span_ms,
                                   const Lh__Firing **leader)
{
    int64_t time_unix_ms = firing->shown->time_unix_ms;
    stored_firings near = {0};
    LH_TRY(read_firings(tx, arena,
                        SELECT_FIRINGS " WHERE rule = $1 AND standing = $2 AND service = $3"
                                       "  AND time_ms > $4 AND time_ms < $5 ORDER BY time_ms DESC",
                        SQL_VALUES(sql_bits(firing->trigger_id), sql_number(LEADS),
                                   sql_text(firing->shown->service),
                                   sql_number(time_unix_ms - span_ms),
                                   sql_number(time_unix_ms + span_ms)),
                        &near));
    *leader = NULL;
    for (size_t i = 0; i < near.count; i++)
        if (!*leader || (!(*leader)->hunt_id && near.items[i].shown->hunt_id))
            *leader = near.items[i].shown;
    return NULL;
}

struct lh_error *store_settle_firing(struct transaction *tx, const struct stored_firing *firing,
                                     bool leads, bool *was_pending)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &firing->shown->base, &body));
    struct sql_value standing = sql_number(leads ? LEADS : FOLLOWS);
    LH_TRY(database_run(tx->database,
                        "UPDATE trigger_firing SET standing = $3, body = $4"
                        "  WHERE node = $1 AND key = $2 AND standing = 0",
                        SQL_VALUES(sql_text(firing->shown->node), sql_bits(firing->key), standing,
                                   sql_blob(body))));
    LH_TRY(database_has_changed(tx->database, was_pending));
    // Leaders are counted apart, so that a large fleet cannot push out the one that it follows.
    return database_run(
        tx->database,
        "DELETE FROM trigger_firing WHERE (node, key) IN"
        "  (SELECT node, key FROM trigger_firing WHERE rule = $1 AND standing = $2"
        "    ORDER BY time_ms DESC LIMIT $3 OFFSET $3)",
        SQL_VALUES(sql_bits(firing->trigger_id), standing, sql_number(STORE_MOST_FIRINGS)));
}
