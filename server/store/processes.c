#include "server/store/processes.h"

#include "server/store/counters/gauges.h"
#include "server/store/database/database.h"
#include "server/store/labels.h"
#include "server/store/watched.h"

#define SELECT_TAIL(table)                                                                         \
    "SELECT id, service, last_age_ms, last_keyframe_age_ms, last_row_count"                        \
    "  FROM " table AND_TAIL "WHERE node = $1 AND key = $2"

// The index of watched processes is small, and spares a read of the process's own page.
static const char select_tail[] = SELECT_TAIL(WATCHED_PROCESSES) " AND" IS_WATCHED;

struct lh_error *store_expect_tail(struct transaction *tx, const char *node, uint64_t key)
{
    return database_read_ahead(tx->database, select_tail,
                               SQL_VALUES(sql_text(node), sql_bits(key)));
}

static struct lh_error *find_tail(struct transaction *tx, const char *sql, const char *node,
                                  uint64_t key, struct process_tail *tail)
{
    *tail = (struct process_tail){0};
    struct rows rows = database_query(tx->database, sql, SQL_VALUES(sql_text(node), sql_bits(key)));
    if (rows_next(&rows)) {
        tail->id = rows_number(&rows);
        struct lh_bytes service = rows_blob(&rows);
        if (service.len)
            memcpy(tail->service, service.data, LH_MIN(service.len, sizeof tail->service - 1));
        tail->has_snapshot = rows_has_value(&rows);
        tail->age_ms = rows_number(&rows);
        tail->keyframe_age_ms = rows_number(&rows);
        tail->row_count = rows_number(&rows);
    }
    return rows_finish(&rows);
}

struct lh_error *store_find_tail(struct transaction *tx, const char *node, uint64_t key,
                                 struct process_tail *tail)
{
    LH_TRY(find_tail(tx, select_tail, node, key, tail));
    return tail->id ? NULL : find_tail(tx, SELECT_TAIL("process"), node, key, tail);
}

#define SELECT_FROM(table)                                                                         \
    "SELECT coalesce(file_labels, labels), id, process.boot, observed_since_ms, "                  \
    "last_snapshot_ms, last_row_count,"                                                            \
    "  CASE WHEN types_of IS NOT NULL THEN coalesce((SELECT own.id FROM process AS own"            \
    "    WHERE own.node = process.node AND own.key = process.types_of), process.id) END,"          \
    "  number, unposted, file_facts, first_ms, last_ms, origin_ms, node,"                          \
    "  pid, service, version, command, mode, coverage, reason, exit_reason, started_ms, ended_ms," \
    "  live_bytes, private_bytes, resident_bytes, virtual_bytes, peak_bytes, gap, runtime,"        \
    "  runtime_reason"                                                                             \
    "  FROM " table " JOIN node ON name = node" AND_GAUGE AND_TAIL "WHERE "

static void read_shown(struct rows *rows, struct lh_arena *arena, Lh__Process *shown)
{
    lh__process__init(shown);
    shown->node = rows_text(rows, arena);
    shown->pid = rows_number(rows);
    shown->service = rows_text(rows, arena);
    shown->version = rows_text(rows, arena);
    shown->command = rows_text(rows, arena);
    shown->mode = (Lh__Mode)rows_number(rows);
    shown->coverage = (Lh__Coverage)rows_number(rows);
    shown->reason = rows_text(rows, arena);
    shown->exit_reason = rows_text(rows, arena);
    shown->started_unix_ms = rows_number(rows);
    ROWS_OPTIONAL(rows, shown, ended_unix_ms);
    ROWS_OPTIONAL(rows, shown, live_bytes);
    ROWS_OPTIONAL(rows, shown, private_bytes);
    ROWS_OPTIONAL(rows, shown, resident_bytes);
    ROWS_OPTIONAL(rows, shown, virtual_bytes);
    ROWS_OPTIONAL(rows, shown, peak_bytes);
    ROWS_OPTIONAL(rows, shown, gap);
    shown->runtime = rows_text(rows, arena);
    shown->runtime_reason = rows_text(rows, arena);
    shown->state =
        shown->has_ended_unix_ms ? LH__PROCESS__STATE__EXITED : LH__PROCESS__STATE__RUNNING;
}

static struct lh_error *read_processes(struct rows *rows, struct lh_arena *arena,
                                       const Lh__Selection *select, stored_processes *list)
{
    while (rows_next(rows)) {
        struct lh_bytes labels = rows_blob(rows);
        if (select && !labels_match(labels, select))
            continue;
        struct stored_process process = {.id = rows_number(rows)};
        process.boot = rows_text(rows, arena);
        process.observed_since_unix_ms = rows_number(rows);
        process.last_snapshot_unix_ms = rows_number(rows);
        process.last_row_count = rows_number(rows);
        process.is_of_types = rows_has_value(rows);
        int64_t owner_id = rows_number(rows);
        process.owner_id = process.is_of_types ? owner_id : process.id;
        process.node_number = rows_number(rows);
        process.unposted = (uint64_t)rows_number(rows);
        bool is_imported = rows_has_value(rows);
        process.file.facts = (unsigned)rows_number(rows);
        process.file.first_unix_ms = rows_number(rows);
        process.file.last_unix_ms = rows_number(rows);
        process.file.origin_unix_ms = rows_number(rows);
        read_shown(rows, arena, &process.shown);
        process.shown.imported = is_imported;
        LH_TRY(labels_split(arena, labels, &process.labels, &process.label_count));
        LH_TRY_ALLOC(LH_PUSH(arena, list, process));
    }
    return rows_finish(rows);
}

// The planner uses no index for "$1 IS NULL OR ...", so each indexed column has its own statement.
#define SELECT_MATCHING(table, indexed)                                                            \
    SELECT_FROM(table)                                                                             \
    indexed                                                                                        \
        " AND ($2 IS NULL OR service = $2) AND ($3 IS NULL OR node = $3)"                          \
        " AND ($4 IS NULL OR version = $4) AND (ended_ms IS NULL OR ended_ms >= $5)"               \
        " AND ($7 IS NULL OR gap IS NULL OR gap <> $7) AND ($8 = 1 OR types_of IS NULL)"           \
        " AND started_ms <= $6 ORDER BY service, node, pid, observed_since_ms DESC NULLS LAST, "   \
        "id DESC"

static struct lh_error *list_processes(struct transaction *tx, struct lh_arena *arena,
                                       const Lh__Selection *select, bool running_only,
                                       bool watched_only, bool with_types, stored_processes *list)
{
    struct sql_value skipped_gap = sql_number_if(watched_only, LH__GAP__NO_PROBE);
    const char *sql = select->has_pid       ? SELECT_MATCHING("process", "pid = $1")
                      : select->node        ? SELECT_MATCHING("process", "node = $3")
                      : select->service     ? SELECT_MATCHING("process", "service = $2")
                      : skipped_gap.is_null ? SELECT_MATCHING("process", "TRUE")
                                            : SELECT_MATCHING(WATCHED_PROCESSES, IS_WATCHED);
    int64_t since_ms = select->has_since_unix_ms ? select->since_unix_ms : 0;
    int64_t until_ms = select->has_until_unix_ms ? select->until_unix_ms : INT64_MAX;
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, sql,
        SQL_VALUES(sql_number(select->pid), sql_text(select->service), sql_text(select->node),
                   sql_text(select->version), sql_number(running_only ? until_ms : since_ms),
                   sql_number(until_ms), skipped_gap, sql_number(with_types)));
    return read_processes(&rows, arena, select, list);
}

struct lh_error *store_list_processes(struct transaction *tx, struct lh_arena *arena,
                                      const Lh__Selection *select, bool running_only,
                                      stored_processes *list)
{
    return list_processes(tx, arena, select, running_only, false, false, list);
}

struct lh_error *store_list_watched(struct transaction *tx, struct lh_arena *arena,
                                    const Lh__Selection *select, bool running_only,
                                    stored_processes *list)
{
    return list_processes(tx, arena, select, running_only, true, false, list);
}

struct lh_error *store_list_histories(struct transaction *tx, struct lh_arena *arena,
                                      const Lh__Selection *select, bool running_only,
                                      bool watched_only, stored_processes *list)
{
    return list_processes(tx, arena, select, running_only, watched_only, true, list);
}

struct lh_error *store_list_without_counters(struct transaction *tx, struct lh_arena *arena,
                                             stored_processes *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(tx->database,
                       SELECT_FROM("process") "runtime_reason IS NOT NULL AND ended_ms IS NULL"
                                              "  ORDER BY runtime_reason, id",
                       NULL);
    return read_processes(&rows, arena, NULL, list);
}

void stored_processes_keep(stored_processes *list, bool imported)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if ((bool)list->items[i].shown.imported == imported)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

bool stored_processes_are_imported(const stored_processes *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i].shown.imported)
            return false;
    return list->count != 0;
}

struct lh_error *store_get_process(struct transaction *tx, struct lh_arena *arena, int64_t id,
                                   stored_processes *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(tx->database, SELECT_FROM("process") "id = $1", SQL_VALUES(sql_number(id)));
    LH_TRY(read_processes(&rows, arena, NULL, list));
    return list->count ? NULL : lh_error_new(LH_NOT_FOUND, "the process is no longer stored");
}

struct lh_error *store_list_services(struct transaction *tx, struct lh_arena *arena, int64_t most,
                                     char **services)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    struct rows rows = database_query(tx->database,
                                      "SELECT DISTINCT service FROM" WATCHED_PROCESSES
                                      "WHERE" IS_WATCHED "  ORDER BY service LIMIT $1 + 1",
                                      SQL_VALUES(sql_number(most)));
    for (int64_t i = 0; rows_next(&rows); i++) {
        struct lh_bytes name = i < most ? rows_blob(&rows) : lh_bytes_of_text("...");
        lh_buffer_append_text(&text, i ? ", " : "");
        lh_buffer_append(&text, name.data, name.len);
    }
    LH_TRY(rows_finish(&rows));
    LH_TRY(lh_buffer_error(&text));
    LH_TRY_ALLOC(*services = lh_arena_strdup(arena, lh_buffer_text(&text)));
    return NULL;
}

struct lh_error *store_list_running_services(struct transaction *tx, struct lh_arena *arena,
                                             int64_t most, service_names *services)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT service FROM process" AND_GAUGE "WHERE ended_ms IS NULL GROUP BY service"
        "  ORDER BY coalesce(max(private_bytes), 0) DESC, service LIMIT $1",
        SQL_VALUES(sql_number(most)));
    while (rows_next(&rows)) {
        const char *name = rows_text(&rows, arena);
        LH_TRY_ALLOC(name && LH_PUSH(arena, services, name));
    }
    return rows_finish(&rows);
}
