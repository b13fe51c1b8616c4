#include "server/store/imports.h"

#include "server/store/compression.h"
#include "server/store/database/database.h"
#include "server/store/labels.h"

struct lh_error *store_add_imported_node(struct transaction *tx, const char *name, bool *has_agent)
{
    const struct sql_value *values = SQL_VALUES(sql_text(name));
    int64_t is_imported = -1;
    LH_TRY(database_number(tx->database, "SELECT is_imported FROM node WHERE name = $1", values,
                           &is_imported));
    *has_agent = is_imported == 0;
    if (is_imported >= 0)
        return NULL;
    return database_run(tx->database, "INSERT INTO node (name, is_imported) VALUES ($1, 1)",
                        values);
}

/// NULL for none.
static struct sql_value sql_labels(char *const *labels, size_t count, struct lh_buffer *joined)
{
    labels_join(labels, count, joined);
    return sql_text(count ? lh_buffer_text(joined) : NULL);
}

struct lh_error *store_touch_imported_node(struct transaction *tx, const Lh__FileNode *node,
                                           int64_t now_unix_ms, int64_t due_unix_ms)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer joined = {0};
    struct sql_value labels = sql_labels(node->labels, node->n_labels, &joined);
    LH_TRY(lh_buffer_error(&joined));
    return database_run(
        tx->database,
        "UPDATE node SET labels = coalesce($2, labels), last_seen_ms = $3, due_ms = $4,"
        "  hourly_ms = 0, daily_ms = 0 WHERE name = $1 AND is_imported = 1",
        SQL_VALUES(sql_text(node->name), labels, sql_number(now_unix_ms), sql_number(due_unix_ms)));
}

struct lh_error *store_has_from_agent(struct transaction *tx, const Lh__FileProcess *process,
                                      bool *has)
{
    int64_t id = 0;
    LH_TRY(database_number(tx->database,
                           "SELECT id FROM process WHERE pid = $2 AND node = $1 AND started_ms = $3"
                           "  AND observed_since_ms = $4 AND file_key IS NULL LIMIT 1",
                           SQL_VALUES(sql_text(process->node), sql_number(process->pid),
                                      sql_number(process->started_unix_ms),
                                      sql_number(process->observed_since_unix_ms)),
                           &id));
    *has = id != 0;
    return NULL;
}

struct lh_error *store_find_imported(struct transaction *tx, struct lh_arena *arena,
                                     const struct file_process *process,
                                     struct imported_process *stored)
{
    const Lh__FileProcess *given = process->given;
    *stored = (struct imported_process){0};
    struct rows rows = database_query(
        tx->database, "SELECT id, service FROM process WHERE node = $1 AND file_key = $2",
        SQL_VALUES(sql_text(given->node), sql_bits(process->key)));
    if (rows_next(&rows)) {
        stored->id = rows_number(&rows);
        stored->service = rows_text(&rows, arena);
    }
    return rows_finish(&rows);
}

struct lh_error *store_list_kindred_logs(struct transaction *tx, struct lh_arena *arena,
                                         const struct file_process *process, imported_ids *ids)
{
    const Lh__FileProcess *given = process->given;
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT id FROM process WHERE node = $1 AND file_key IS NOT NULL AND service = $2"
        "  AND pid = $3 AND (version = $4 OR (version IS NULL AND $4 IS NULL))"
        "  AND origin_ms IS NULL AND observed_since_ms > 0"
        "  AND (last_ms >= $5 OR ($7 = 0 AND file_facts & $9 = 0))"
        "  AND (first_ms <= $6 OR ($8 = 0 AND started_ms = 0))"
        "  ORDER BY CASE WHEN last_ms < $5 THEN $5 - last_ms WHEN first_ms > $6 THEN first_ms - $6"
        "    ELSE 0 END, abs(last_ms - $6), id LIMIT 16",
        SQL_VALUES(sql_text(given->node), sql_text(service_of(given)), sql_number(given->pid),
                   sql_text(given->version), sql_number(process->times.since_unix_ms),
                   sql_number(process->times.until_unix_ms), sql_number(given->started_unix_ms),
                   sql_number(given->ended != 0), sql_number(FILE_SAYS_ENDED)));
    while (rows_next(&rows))
        LH_TRY_ALLOC(LH_PUSH(arena, ids, rows_number(&rows)));
    return rows_finish(&rows);
}

struct lh_error *store_add_imported(struct transaction *tx, const struct file_process *process,
                                    struct imported_process *stored)
{
    const Lh__FileProcess *given = process->given;
    *stored = (struct imported_process){.service = service_of(given), .is_new = true};
    return database_number(
        tx->database,
        "INSERT INTO process (node, file_key, boot, pid, service, started_ms, observed_since_ms,"
        "  first_ms, last_ms, mode, coverage, gap, reason, file_facts)"
        "  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8, $9, $10, $11, $12, 0) RETURNING id",
        SQL_VALUES(sql_text(given->node), sql_bits(process->key), sql_text(given->boot),
                   sql_number(given->pid), sql_text(stored->service),
                   sql_number(given->started_unix_ms), sql_number(given->observed_since_unix_ms),
                   sql_number(process->times.since_unix_ms), sql_number(LH__MODE__OFF),
                   sql_number(LH__COVERAGE__NONE), sql_number(LH__GAP__NO_PROBE),
                   sql_text("its imported files have counters but no snapshots")),
        &stored->id);
}

// As among files, the latest that says anything of the process is right.
#define BY_LATEST(column, value)                                                                   \
    " " column " = CASE WHEN $3 >= last_ms THEN coalesce(" value ", " column ")"                   \
    "  ELSE coalesce(" column ", " value ") END,"

struct lh_error *store_touch_imported(struct transaction *tx, int64_t id,
                                      const struct file_process *process, int64_t due_unix_ms)
{
    const Lh__FileProcess *given = process->given;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer joined = {0};
    struct sql_value labels = sql_labels(given->labels, given->n_labels, &joined);
    LH_TRY(lh_buffer_error(&joined));
    int64_t facts = (given->counts_frees ? FILE_COUNTS_FREES : 0) |
                    (given->end_is_reported ? FILE_REPORTS_END : 0) |
                    (given->ended ? FILE_SAYS_ENDED : 0) |
                    (process->has_final ? FILE_HAS_FINAL : 0);
    LH_TRY(database_run(
        tx->database,
        "UPDATE process SET" BY_LATEST("service", "$4") BY_LATEST("version", "$5")
            BY_LATEST("file_labels", "$6") //
        "  first_ms = CASE WHEN $2 < first_ms THEN $2 ELSE first_ms END,"
        "  last_ms = CASE WHEN $3 > last_ms THEN $3 ELSE last_ms END,"
        "  started_ms = CASE WHEN $2 < first_ms THEN $9 ELSE started_ms END,"
        "  observed_since_ms = CASE WHEN $2 < first_ms THEN $10 ELSE observed_since_ms END,"
        "  file_facts = file_facts | $7, due_ms = $8, hourly_ms = 0, daily_ms = 0,"
        "  hourly_age_ms = 0, daily_age_ms = 0 WHERE id = $1",
        SQL_VALUES(sql_number(id), sql_number(process->times.since_unix_ms),
                   sql_number(process->times.until_unix_ms), sql_text(given->service),
                   sql_text(given->version), labels, sql_number(facts), sql_number(due_unix_ms),
                   sql_number(given->started_unix_ms), sql_number(given->observed_since_unix_ms))));
    if (process->mode == LH__MODE__OFF)
        return NULL;
    return database_run(tx->database,
                        "UPDATE process SET mode = $2, coverage = $3, gap = NULL, reason = NULL,"
                        "  origin_ms = CASE WHEN origin_ms < $4 THEN origin_ms ELSE $4 END"
                        "  WHERE id = $1",
                        SQL_VALUES(sql_number(id), sql_number(process->mode),
                                   sql_number(LH__COVERAGE__FULL),
                                   sql_number(process->origin_unix_ms)));
}

#define OF_POST " WHERE node = $1 AND service = $2 AND file_key IS NOT NULL"

struct lh_error *store_settle_imported_ends(struct transaction *tx, const char *node,
                                            const char *service)
{
    return database_run(tx->database,
                        "UPDATE process SET ended_ms = CASE WHEN file_facts & $3 <> 0"
                        "  OR (file_facts & $4 = 0"
                        "    AND last_ms < (SELECT max(started_ms) FROM process" OF_POST "))"
                        "  THEN last_ms END" OF_POST,
                        SQL_VALUES(sql_text(node), sql_text(service),
                                   sql_number(FILE_SAYS_ENDED | FILE_HAS_FINAL),
                                   sql_number(FILE_REPORTS_END)));
}

/// Unpacked, as another release of zstd may pack the same bytes otherwise.
static struct lh_error *compare_bodies(struct lh_bytes stored, const struct file_snapshot *snapshot,
                                       enum import_outcome *outcome)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes given;
    LH_TRY(compression_unpack(&arena, stored, &stored));
    LH_TRY(compression_unpack(&arena, snapshot->stored, &given));
    *outcome = IMPORT_KNOWN;
    if (stored.len == given.len && memcmp(stored.data, given.data, stored.len) == 0)
        return NULL;
    struct lh_delta_summary summary;
    LH_TRY(lh_delta_inspect(&arena, stored, &summary));
    *outcome = memcmp(summary.live_bytes, snapshot->summary.live_bytes, sizeof summary.live_bytes)
                   ? IMPORT_CLASHES
                   : IMPORT_RENAMED;
    return NULL;
}

static struct lh_error *find_twin(struct transaction *tx, int64_t process,
                                  const struct file_snapshot *snapshot, int64_t *id,
                                  enum import_outcome *outcome)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, "SELECT id, body FROM snapshot WHERE process = $1 AND age_ms = $2",
        SQL_VALUES(sql_number(process), sql_number(snapshot->summary.age_ms)));
    if (rows_next(&rows)) {
        *id = rows_number(&rows);
        LH_TRY(compare_bodies(rows_blob(&rows), snapshot, outcome));
    }
    return rows_finish(&rows);
}

struct lh_error *store_import_snapshot(struct transaction *tx,
                                       const struct imported_process *process,
                                       const struct file_snapshot *snapshot, int64_t *id,
                                       enum import_outcome *outcome)
{
    *outcome = IMPORT_ADDED;
    if (!process->is_new)
        LH_TRY(find_twin(tx, process->id, snapshot, id, outcome));
    if (*outcome != IMPORT_ADDED)
        return NULL;
    const struct lh_delta_summary *summary = &snapshot->summary;
    struct sql_value owner = sql_number(process->id), age = sql_number(summary->age_ms),
                     time = sql_number(summary->time_unix_ms);
    LH_TRY(database_number(
        tx->database,
        "INSERT INTO snapshot (process, age_ms, keyframe_age_ms, time_ms, final, body, paused,"
        "  resumed_age_ms, service) VALUES ($1, $2, $2, $3, $4, $5, $6, $7, $8) RETURNING id",
        SQL_VALUES(owner, age, time, sql_number(summary->final), sql_blob(snapshot->stored),
                   sql_number(summary->paused), sql_number(summary->resumed_age_ms),
                   sql_text(process->service)),
        id));
    return database_run(tx->database,
                        "INSERT INTO tail VALUES ($1, $2, $2, $4, $3, $5) ON CONFLICT (process)"
                        "  DO UPDATE SET last_age_ms = $2, last_keyframe_age_ms = $2,"
                        "    last_snapshot_ms = $3, last_row_count = $4, live_bytes = $5"
                        "  WHERE tail.last_age_ms < $2",
                        SQL_VALUES(owner, age, time, sql_number((int64_t)summary->row_count),
                                   sql_number(summary->live_bytes[LH__KIND__HEAP])));
}
