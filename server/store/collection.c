#include "server/store/collection.h"

#include "server/store/counters/directory.h"
#include "server/store/counters/filing.h"
#include "server/store/counters/gauges.h"
#include "server/store/database/database.h"

struct lh_error *store_forget_process(struct transaction *tx, const struct upkeep *process)
{
    struct sql_value id = sql_number(process->owner.process);
    LH_TRY(store_file_waiting(tx, process->owner.process));
    LH_TRY(store_void_directory(tx, process->owner.process));
    LH_TRY(database_run(tx->database,
                        "DELETE FROM process WHERE id = $1 AND coalesce(ended_ms, last_ms) = $2",
                        SQL_VALUES(id, sql_number(process->life.ended_unix_ms))));
    bool has_changed;
    LH_TRY(database_has_changed(tx->database, &has_changed));
    if (!has_changed)
        return NULL;
    LH_TRY(store_drop_filed(tx, process->owner));
    LH_TRY(store_drop_gauge(tx, process->owner.process));
    LH_TRY(database_run(tx->database, "DELETE FROM tail WHERE process = $1", SQL_VALUES(id)));
    if (!process->life.has_snapshots)
        return NULL;
    LH_TRY(database_run(tx->database, "DELETE FROM snapshot WHERE process = $1", SQL_VALUES(id)));
    return database_run(tx->database, "DELETE FROM asked_snapshot WHERE process = $1",
                        SQL_VALUES(id));
}

struct lh_error *store_retire_node(struct transaction *tx, const char *name,
                                   int64_t silent_since_unix_ms)
{
    const struct sql_value *node = SQL_VALUES(sql_text(name));
    int64_t last_seen_unix_ms = INT64_MAX, has_process = 0;
    LH_TRY(database_number(tx->database, "SELECT last_seen_ms FROM node WHERE name = $1", node,
                           &last_seen_unix_ms));
    if (last_seen_unix_ms >= silent_since_unix_ms)
        return NULL;
    LH_TRY(database_number(tx->database, "SELECT 1 FROM process WHERE node = $1 LIMIT 1", node,
                           &has_process));
    if (has_process)
        return database_run(tx->database,
                            "UPDATE process SET end_is_presumed = 1, ended_ms = coalesce("
                            "  (SELECT clock_ms FROM node WHERE name = $1 AND clock_ms < $2), $2)"
                            "  WHERE node = $1 AND ended_ms IS NULL AND key IS NOT NULL",
                            SQL_VALUES(sql_text(name), sql_number(last_seen_unix_ms)));
    struct waiting waiting;
    LH_TRY(store_find_waiting_of_node(tx, name, &waiting));
    LH_TRY(store_drop_bundles(tx, waiting.node));
    LH_TRY(store_drop_filed(tx, (struct sample_owner){0, name}));
    LH_TRY(database_run(tx->database, "DELETE FROM trigger_holder WHERE node = $1", node));
    LH_TRY(database_run(
        tx->database,
        "DELETE FROM module_node WHERE module IN (SELECT id FROM module) AND node = $1", node));
    return database_run(tx->database, "DELETE FROM node WHERE name = $1", node);
}

static struct lh_error *delete_some(struct transaction *tx, const char *sql, int64_t key,
                                    int64_t most, bool *has_more)
{
    LH_TRY(database_run(tx->database, sql, SQL_VALUES(sql_number(key), sql_number(most))));
    return database_has_changed(tx->database, has_more);
}

struct lh_error *store_collect_stacks(struct transaction *tx, int64_t before_unix_ms, int64_t most,
                                      bool *has_more)
{
    return delete_some(
        tx, "DELETE FROM stack WHERE id IN (SELECT id FROM stack WHERE used_ms < $1 LIMIT $2)",
        before_unix_ms, most, has_more);
}

struct lh_error *store_collect_module(struct transaction *tx, int64_t before_unix_ms, int64_t most,
                                      bool *has_more)
{
    int64_t module = 0;
    LH_TRY(database_number(tx->database, "SELECT id FROM module WHERE used_ms < $1 LIMIT 1",
                           SQL_VALUES(sql_number(before_unix_ms)), &module));
    if (!(*has_more = module != 0))
        return NULL;
    bool has_rows;
    LH_TRY(delete_some(tx,
                       "DELETE FROM location WHERE module = $1 AND address IN"
                       "  (SELECT address FROM location WHERE module = $1 LIMIT $2)",
                       module, most, &has_rows));
    if (!has_rows)
        LH_TRY(delete_some(tx,
                           "DELETE FROM module_node WHERE module = $1 AND node IN"
                           "  (SELECT node FROM module_node WHERE module = $1 LIMIT $2)",
                           module, most, &has_rows));
    return has_rows ? NULL
                    : database_run(tx->database, "DELETE FROM module WHERE id = $1",
                                   SQL_VALUES(sql_number(module)));
}

struct lh_error *store_collect_members(struct transaction *tx, int64_t before_unix_ms, int64_t most,
                                       bool *has_more)
{
    return delete_some(tx,
                       "DELETE FROM member WHERE (role, name) IN (SELECT role, name FROM member"
                       "  WHERE expires_ms < $1 AND revision = 0 LIMIT $2)",
                       before_unix_ms, most, has_more);
}
