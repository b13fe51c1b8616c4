#include "server/store/process_reports.h"

#include "server/store/counters/directory.h"
#include "server/store/counters/filing.h"
#include "server/store/counters/gauges.h"
#include "server/store/database/database.h"

static struct lh_error *put_process(struct transaction *tx, const char *node,
                                    const Lh__ProcessReport *process)
{
    return database_run(
        tx->database,
        "INSERT INTO process (node, key, boot, pid, service, version, command, started_ms,"
        "  observed_since_ms, mode, coverage, reason, ended_ms, exit_reason, gap, runtime,"
        "  runtime_reason, types_of)"
        "  VALUES ($1, $2, (SELECT boot FROM node WHERE name = $1), $3, $4, $5, $6, $7, $8, $9,"
        "    $10, $11, $12, $13, $14, $15, $16, $17)"
        "  ON CONFLICT (node, key) DO UPDATE SET service = $4, version = $5, command = $6,"
        "    observed_since_ms ="
        "      CASE WHEN process.types_of IS NULL THEN $8 ELSE process.observed_since_ms END,"
        "    mode = $9, coverage = $10, reason = $11, ended_ms = $12,"
        "    exit_reason = $13, gap = $14, runtime = $15, runtime_reason = $16,"
        "    end_is_presumed = 0"
        "  WHERE process.ended_ms IS NULL OR process.end_is_presumed = 1",
        SQL_VALUES(
            sql_text(node), sql_bits(process->key), sql_number(process->pid),
            sql_text(process->service), sql_text(process->version), sql_text(process->command),
            sql_number(process->started_unix_ms),
            sql_number_if(process->has_observed_since_unix_ms, process->observed_since_unix_ms),
            sql_number(process->mode), sql_number(process->coverage), sql_text(process->reason),
            sql_number_if(process->has_ended_unix_ms, process->ended_unix_ms),
            sql_text(process->exit_reason), sql_number_if(process->has_gap, process->gap),
            sql_text(process->runtime), sql_text(process->runtime_reason),
            sql_number_if(process->has_types_of, (int64_t)process->types_of)));
}

/// Keeps the record of its types with it, through a change of key, its end, and its return after
/// one that was presumed.
static struct lh_error *lead_types(struct transaction *tx, const char *node,
                                   const Lh__ProcessReport *process)
{
    if (process->has_former_key)
        LH_TRY(database_run(
            tx->database, "UPDATE process SET types_of = $3 WHERE node = $1 AND types_of = $2",
            SQL_VALUES(sql_text(node), sql_bits(process->former_key), sql_bits(process->key))));
    if (!process->has_ended_unix_ms && !process->runtime)
        return NULL;
    return database_run(
        tx->database,
        "UPDATE process SET ended_ms = $3, exit_reason = $4, end_is_presumed = 0"
        "  WHERE node = $1 AND types_of = $2 AND (ended_ms IS NULL OR end_is_presumed = 1)",
        SQL_VALUES(sql_text(node), sql_bits(process->key),
                   sql_number_if(process->has_ended_unix_ms, process->ended_unix_ms),
                   sql_text(process->exit_reason)));
}

/// Moves the counters of the record that the process had before its probe, and removes that.
static struct lh_error *absorb_former(struct transaction *tx, const char *node,
                                      const Lh__ProcessReport *process)
{
    struct process_tail former, present;
    LH_TRY(store_find_tail(tx, node, process->former_key, &former));
    if (!former.id || former.has_snapshot || process->former_key == process->key)
        return NULL;
    LH_TRY(store_find_tail(tx, node, process->key, &present));
    LH_TRY(store_file_waiting(tx, former.id));
    LH_TRY(store_file_waiting(tx, present.id));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct sample_owner from = {former.id, NULL}, to = {present.id, NULL};
    stored_samples samples = {0};
    LH_TRY(
        store_list_filed(tx, &arena, from, (struct time_range){0, INT64_MAX}, INT64_MAX, &samples));
    LH_TRY(store_merge_filed(
        tx, &(struct samples_to_file){to, present.service, samples.items, samples.count},
        KEEP_FILED_TWINS, NULL));
    LH_TRY(store_hand_down_gauge(tx, former.id, present.id));
    LH_TRY(store_drop_filed(tx, from));
    LH_TRY(store_void_directory(tx, former.id));
    return database_run(tx->database, "DELETE FROM process WHERE id = $1",
                        SQL_VALUES(sql_number(former.id)));
}

struct lh_error *store_put_process(struct transaction *tx, const char *node,
                                   const Lh__ProcessReport *process)
{
    LH_TRY(put_process(tx, node, process));
    LH_TRY(lead_types(tx, node, process));
    if (process->has_last_resident_bytes)
        LH_TRY(store_raise_peak(tx, node, process->key, process->last_resident_bytes));
    return process->has_former_key ? absorb_former(tx, node, process) : NULL;
}

typedef LH_VECTOR(int64_t) process_ids;

/// The node's processes whose standing the inventory changes. After a reconnect there are seldom
/// any, and then nothing is written.
static struct lh_error *find_misjudged(struct transaction *tx, struct lh_arena *arena,
                                       const char *node, const Lh__Inventory *inventory,
                                       process_ids *gone, process_ids *back)
{
    LH_AUTO(lh_map_deinit) struct lh_map listed = {0};
    for (size_t i = 0; i < inventory->n_processes; i++)
        LH_TRY_ALLOC(lh_map_insert(&listed, inventory->processes[i]));
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database,
                                      "SELECT id, coalesce(types_of, key), ended_ms FROM process"
                                      "  WHERE node = $1"
                                      "  AND (ended_ms IS NULL OR end_is_presumed = 1)"
                                      "  AND key IS NOT NULL",
                                      SQL_VALUES(sql_text(node)));
    while (rows_next(&rows)) {
        int64_t id = rows_number(&rows);
        bool is_listed = lh_map_find(&listed, (uint64_t)rows_number(&rows));
        if (is_listed == rows_has_value(&rows))
            LH_TRY_ALLOC(LH_PUSH(arena, is_listed ? back : gone, id));
    }
    return rows_finish(&rows);
}

struct lh_error *store_take_inventory(struct transaction *tx, const char *node,
                                      const Lh__Inventory *inventory)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    process_ids gone = {0}, back = {0};
    LH_TRY(find_misjudged(tx, &arena, node, inventory, &gone, &back));
    for (size_t i = 0; i < gone.count; i++)
        LH_TRY(database_run(
            tx->database,
            "UPDATE process SET end_is_presumed = 1,"
            "  ended_ms = coalesce((SELECT last_snapshot_ms FROM tail WHERE tail.process = $1), $2)"
            "  WHERE id = $1",
            SQL_VALUES(sql_number(gone.items[i]), sql_number(inventory->time_unix_ms))));
    for (size_t i = 0; i < back.count; i++)
        LH_TRY(database_run(tx->database,
                            "UPDATE process SET end_is_presumed = 0, ended_ms = NULL WHERE id = $1",
                            SQL_VALUES(sql_number(back.items[i]))));
    return NULL;
}
