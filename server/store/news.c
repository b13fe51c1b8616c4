#include "server/store/news.h"

#include "server/store/database/database.h"

static struct lh_error *read_counts(struct transaction *tx, struct lh_arena *arena, int64_t last_id,
                                    int64_t newest_id, service_counts *counts)
{
    // A cross join keeps the planner from walking all processes in order of service.
    const char *sql =
        last_id == STORE_NO_SNAPSHOT_SEEN
            ? "SELECT service, count(*) FROM tail CROSS JOIN process WHERE id = tail.process"
              "  GROUP BY service"
            : "SELECT process.service, count(*) FROM snapshot CROSS JOIN process"
              "  WHERE snapshot.id > $1 AND snapshot.id <= $2 AND process.id = snapshot.process"
              "  GROUP BY process.service";
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(tx->database, sql, SQL_VALUES(sql_number(last_id), sql_number(newest_id)));
    while (rows_next(&rows)) {
        struct service_count count = {.service = rows_text(&rows, arena)};
        count.count = rows_number(&rows);
        LH_TRY_ALLOC(LH_PUSH(arena, counts, count));
    }
    return rows_finish(&rows);
}

/// The newest id, and whether any between `last_id` and it is lacking.
static struct lh_error *find_newest(struct store *store, int64_t last_id, int64_t *newest_id,
                                    bool *has_holes)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    *newest_id = LH_MAX(last_id, 0);
    LH_TRY(database_number(tx.database, "SELECT max(id) FROM snapshot", NULL, newest_id));
    *has_holes = store_is_shared(store) && *newest_id > last_id;
    if (!*has_holes || last_id == STORE_NO_SNAPSHOT_SEEN)
        return NULL;
    int64_t count = 0;
    LH_TRY(database_number(tx.database, "SELECT count(*) FROM snapshot WHERE id > $1",
                           SQL_VALUES(sql_number(last_id)), &count));
    *has_holes = count < *newest_id - last_id;
    return NULL;
}

struct lh_error *store_count_news(struct store *store, struct lh_arena *arena, int64_t *last_id,
                                  service_counts *counts)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    int64_t newest_id;
    bool has_holes;
    LH_TRY(find_newest(store, *last_id, &newest_id, &has_holes));
    // Another server may have drawn those ids, and be about to commit. A writer waits for that.
    if (has_holes)
        LH_TRY(store_begin_write(store, &tx));
    transaction_end(&tx);
    if (newest_id != *last_id) {
        LH_TRY(store_begin_read(store, &tx));
        LH_TRY(read_counts(&tx, arena, *last_id, newest_id, counts));
    }
    *last_id = newest_id;
    return NULL;
}
