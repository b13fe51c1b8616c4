#include "server/store/nodes.h"

#include "server/store/database/database.h"
#include "server/store/labels.h"
#include "server/store/watched.h"

struct lh_error *store_add_node(struct transaction *tx, const char *name, bool *is_new)
{
    LH_TRY(database_run(
        tx->database,
        "INSERT INTO node (name) VALUES ($1) ON CONFLICT (name)"
        "  DO UPDATE SET is_imported = 0, last_seen_ms = NULL WHERE node.is_imported = 1",
        SQL_VALUES(sql_text(name))));
    return database_has_changed(tx->database, is_new);
}

struct lh_error *store_greet_node(struct transaction *tx, const char *name, const Lh__Hello *hello,
                                  int64_t now_unix_ms)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer labels = {0};
    labels_join(hello->labels, hello->n_labels, &labels);
    LH_TRY(lh_buffer_error(&labels));
    return database_run(tx->database,
                        "INSERT INTO node (name, boot, agent_version, labels, last_seen_ms)"
                        "  VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO UPDATE"
                        "  SET boot = $2, agent_version = $3, labels = $4, last_seen_ms = $5,"
                        "  is_imported = 0",
                        SQL_VALUES(sql_text(name), sql_text(hello->boot), sql_text(hello->version),
                                   sql_text(lh_buffer_text(&labels)), sql_number(now_unix_ms)));
}

struct lh_error *store_hear_node(struct transaction *tx, const char *name, const Lh__Report *report,
                                 int64_t now_unix_ms)
{
    size_t count = report->n_counters;
    int64_t clock_unix_ms = count ? report->counters[count - 1]->time_unix_ms : 0;
    return database_run(
        tx->database,
        "UPDATE node SET last_seen_ms = $2, dropped_snapshots = $3,"
        "  clock_ms = coalesce($7, clock_ms),"
        "  backlog_bytes = $4, backlog_snapshots = $5, spool_problem = $6,"
        "  last_drop_ms = CASE WHEN $3 IN (0, dropped_snapshots) THEN last_drop_ms ELSE $2 END"
        "  WHERE name = $1",
        SQL_VALUES(sql_text(name), sql_number(now_unix_ms), sql_number(report->dropped_snapshots),
                   sql_number(report->backlog_bytes), sql_number(report->backlog_snapshots),
                   sql_text(report->spool_problem), sql_number_if(count != 0, clock_unix_ms)));
}

static struct lh_error *list_nodes(struct transaction *tx, struct lh_arena *arena,
                                   const Lh__Selection *select, bool with_imported,
                                   Lh__NodesReply *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT labels, name, last_seen_ms, agent_version, dropped_snapshots, last_drop_ms,"
        "  backlog_bytes, backlog_snapshots, spool_problem, is_imported,"
        "  (SELECT count(*) FROM" WATCHED_PROCESSES "WHERE" IS_WATCHED
        "    AND node = name AND ended_ms IS NULL AND mode <> $2 AND key IS NOT NULL"
        "    AND types_of IS NULL)"
        "  FROM node WHERE ($1 IS NULL OR name = $1) AND is_imported <= $3 ORDER BY name",
        SQL_VALUES(sql_text(select->node), sql_number(LH__MODE__OFF), sql_number(with_imported)));
    while (rows_next(&rows)) {
        struct lh_bytes labels = rows_blob(&rows);
        if (!labels_match(labels, select))
            continue;
        Lh__Node *node = lh_pb_new(arena, &lh__node__descriptor);
        LH_TRY_ALLOC(node && LH_PB_ADD(arena, list, nodes, node));
        LH_TRY(labels_split(arena, labels, &node->labels, &node->n_labels));
        node->node = rows_text(&rows, arena);
        ROWS_OPTIONAL(&rows, node, last_seen_unix_ms);
        node->agent_version = rows_text(&rows, arena);
        node->dropped_snapshots = rows_number(&rows);
        ROWS_OPTIONAL(&rows, node, last_drop_unix_ms);
        node->backlog_bytes = rows_number(&rows);
        node->backlog_snapshots = rows_number(&rows);
        node->spool_problem = rows_text(&rows, arena);
        node->imported = rows_number(&rows) != 0;
        node->processes_probed = rows_number(&rows);
    }
    return rows_finish(&rows);
}

struct lh_error *store_list_nodes(struct transaction *tx, struct lh_arena *arena,
                                  const Lh__Selection *select, Lh__NodesReply *list)
{
    return list_nodes(tx, arena, select, false, list);
}

struct lh_error *store_list_known_nodes(struct transaction *tx, struct lh_arena *arena,
                                        const Lh__Selection *select, Lh__NodesReply *list)
{
    return list_nodes(tx, arena, select, true, list);
}
