#include "server/store/left_out.h"

#include "base/text.h"
#include "server/store/database/database.h"
#include "server/store/labels.h"

struct lh_error *store_put_left_out(struct transaction *tx, const char *node,
                                    const Lh__LeftOut *count, int64_t now_unix_ms)
{
    return database_run(tx->database,
                        "INSERT INTO left_out VALUES ($1, $2, $3, $4, $5, $6)"
                        "  ON CONFLICT (node, service, since_ms) DO UPDATE"
                        "  SET processes = $4, failures = $5, heard_ms = $6"
                        "  WHERE left_out.processes < $4",
                        SQL_VALUES(sql_text(node), sql_text(count->service),
                                   sql_number(count->since_unix_ms), sql_number(count->processes),
                                   sql_number(count->failures), sql_number(now_unix_ms)));
}

struct lh_error *store_sum_left_out(struct transaction *tx, struct lh_arena *arena,
                                    const Lh__Selection *select, int64_t after_unix_ms,
                                    struct left_out_sum *sum)
{
    *sum = (struct left_out_sum){.since_unix_ms = INT64_MAX};
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT labels, processes, failures, since_ms, service FROM left_out CROSS JOIN node"
        "  WHERE name = left_out.node AND heard_ms >= $1 AND since_ms <= $2"
        "  AND ($3 IS NULL OR service = $3) AND ($4 IS NULL OR name = $4) ORDER BY processes DESC",
        SQL_VALUES(sql_number(after_unix_ms),
                   sql_number(select->has_until_unix_ms ? select->until_unix_ms : INT64_MAX),
                   sql_text(select->service), sql_text(select->node)));
    while (rows_next(&rows)) {
        if (!labels_match(rows_blob(&rows), select))
            continue;
        sum->processes += rows_number(&rows);
        sum->failures += rows_number(&rows);
        int64_t since_unix_ms = rows_number(&rows);
        sum->since_unix_ms = LH_MIN(sum->since_unix_ms, since_unix_ms);
        if (!sum->service)
            LH_TRY_ALLOC(sum->service = rows_text(&rows, arena));
        else if (!sum->has_other_services)
            sum->has_other_services = !lh_text_equal(sum->service, rows_text(&rows, arena));
    }
    return rows_finish(&rows);
}

struct lh_error *store_forget_left_out(struct transaction *tx, int64_t before_unix_ms, int64_t most,
                                       bool *has_more)
{
    LH_TRY(database_run(tx->database,
                        "DELETE FROM left_out WHERE (node, service, since_ms) IN (SELECT node,"
                        "  service, since_ms FROM left_out WHERE heard_ms < $1 LIMIT $2)",
                        SQL_VALUES(sql_number(before_unix_ms), sql_number(most))));
    return database_has_changed(tx->database, has_more);
}
