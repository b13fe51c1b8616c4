#include "server/store/unprobed.h"

#include "server/store/counters/gauges.h"
#include "server/store/database/database.h"
#include "server/store/labels.h"

#define MATCHING                                                                                   \
    " WHERE gap = $1 AND ($2 IS NULL OR version = $2)"                                             \
    "  AND (ended_ms IS NULL OR ended_ms >= $3) AND started_ms <= $4"
#define SELECT_IDS                                                                                 \
    "SELECT id, CASE WHEN $5 > 0 THEN"                                                             \
    "  coalesce(file_labels, (SELECT labels FROM node WHERE name = node)) END"                     \
    "  FROM process" AND_GAUGE MATCHING
#define BY_SIZE " coalesce(private_bytes, 0) DESC, service, node, pid LIMIT $6"

static const char *const searches[] = {
    SELECT_IDS " AND ended_ms IS NULL ORDER BY" BY_SIZE,
    SELECT_IDS " AND ended_ms IS NOT NULL"
               "  ORDER BY CASE WHEN exit_reason LIKE '%OOM%' THEN 0 ELSE 1 END,"
               "  ended_ms DESC," BY_SIZE,
};

static struct lh_error *take_first(struct transaction *tx, struct lh_arena *arena,
                                   struct unprobed_wish wish, struct rows *rows,
                                   stored_processes *list, int64_t *seen)
{
    LH_VECTOR(int64_t) ids = {0};
    while (rows_next(rows)) {
        int64_t id = rows_number(rows);
        if (!labels_match(rows_blob(rows), wish.select))
            continue;
        ++*seen;
        if ((int64_t)ids.count < wish.most)
            LH_TRY_ALLOC(LH_PUSH(arena, &ids, id));
    }
    LH_TRY(rows_finish(rows));
    for (size_t i = 0; i < ids.count; i++)
        LH_TRY(store_get_process(tx, arena, ids.items[i], list));
    return NULL;
}

struct lh_error *store_list_unprobed(struct transaction *tx, struct lh_arena *arena,
                                     struct unprobed_wish wish, stored_processes *list,
                                     int64_t *total)
{
    const Lh__Selection *select = wish.select;
    int64_t since_ms = select->has_since_unix_ms ? select->since_unix_ms : 0;
    int64_t until_ms = select->has_until_unix_ms ? select->until_unix_ms : INT64_MAX;
    int64_t ended_from_ms = wish.running_only ? until_ms : since_ms;
    // Labels are matched here, so with them every row must be seen.
    const struct sql_value *values = SQL_VALUES(
        sql_number(LH__GAP__NO_PROBE), sql_text(select->version), sql_number(ended_from_ms),
        sql_number(until_ms), sql_number((int64_t)select->n_labels),
        sql_number(select->n_labels ? INT64_MAX : wish.most));
    *total = 0;
    size_t search_count = ended_from_ms == INT64_MAX ? 1 : LH_COUNT(searches);
    for (size_t i = 0; i < search_count; i++) {
        LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, searches[i], values);
        LH_TRY(take_first(tx, arena, wish, &rows, list, total));
    }
    if (select->n_labels || *total < wish.most)
        return NULL;
    return database_number(tx->database, "SELECT count(*) FROM process" MATCHING, values, total);
}
