#include "server/store/counters/gauges.h"

#include "server/store/database/database.h"

// A process has no row until there is something to put in it.
#define OR_UPDATE " ON CONFLICT (process) DO UPDATE SET "
#define RAISE(column)                                                                              \
    column " = CASE WHEN gauge." column " > excluded." column " OR excluded." column               \
           " IS NULL THEN gauge." column " ELSE excluded." column " END"

struct sample_outline sample_outline_of(const struct lh_sample *sample)
{
    return (struct sample_outline){
        .private_bytes = lh_sample_get(sample, LH_COUNTER_PRIVATE),
        .resident_bytes = lh_sample_get(sample, LH_COUNTER_RESIDENT),
        .virtual_bytes = lh_sample_get(sample, LH_COUNTER_VIRTUAL),
        .peak_bytes = lh_sample_get(sample, LH_COUNTER_PEAK),
        .is_in_depth = lh_sample_get(sample, LH_COUNTER_IN_ANONYMOUS) >= 0,
    };
}

// Where the service is not asked for, SQLite need not read the process's row.
static const char select_gauge[] = "SELECT id, coalesce(last_sample_ms, -1),"
                                   "  CASE WHEN coalesce(last_sample_ms, -1) < 0 THEN service END"
                                   "  FROM process" AND_GAUGE "WHERE node = $1 AND key = $2";

static const char select_id[] = "SELECT id, -1, NULL FROM process WHERE node = $1 AND key = $2";

struct lh_error *store_expect_gauge(struct transaction *tx, const char *node, uint64_t key,
                                    bool only_id)
{
    return database_read_ahead(tx->database, only_id ? select_id : select_gauge,
                               SQL_VALUES(sql_text(node), sql_bits(key)));
}

struct lh_error *store_find_gauge(struct transaction *tx, struct lh_arena *arena, const char *node,
                                  uint64_t key, bool only_id, struct gauge *gauge)
{
    *gauge = (struct gauge){0};
    struct rows rows = database_query(tx->database, only_id ? select_id : select_gauge,
                                      SQL_VALUES(sql_text(node), sql_bits(key)));
    if (rows_next(&rows)) {
        gauge->process = rows_number(&rows);
        gauge->last_sample_unix_ms = rows_number(&rows);
        gauge->service = rows_text(&rows, arena);
    }
    return rows_finish(&rows);
}

static struct sql_value sql_size(int64_t bytes)
{
    return sql_number_if(bytes >= 0, bytes);
}

struct lh_error *store_move_gauge(struct transaction *tx, int64_t process, int64_t time_unix_ms,
                                  const struct sample_outline *outline, uint64_t places)
{
    // The kernel's own peak can fall a little, or be reset.
    return database_run(
        tx->database,
        "INSERT INTO gauge (process, last_sample_ms, private_bytes, resident_bytes, virtual_bytes,"
        "  peak_bytes, places) VALUES ($1, $2, $3, $4, $5, $6, $7)" OR_UPDATE
        "  private_bytes = $3, resident_bytes = $4, virtual_bytes = $5, "
        "  places = CASE WHEN $7 = $8 THEN $7 ELSE gauge.places | $7 END,"
        "  " RAISE("peak_bytes") ", " RAISE("last_sample_ms"),
        SQL_VALUES(sql_number(process), sql_number(time_unix_ms), sql_size(outline->private_bytes),
                   sql_size(outline->resident_bytes), sql_size(outline->virtual_bytes),
                   sql_size(outline->peak_bytes), sql_bits(places | GAUGE_TOP_BIT),
                   sql_bits(GAUGE_TOP_BIT)));
}

struct lh_error *store_raise_peak(struct transaction *tx, const char *node, uint64_t key,
                                  int64_t peak_bytes)
{
    return database_run(
        tx->database,
        "INSERT INTO gauge (process, peak_bytes, places)"
        "  SELECT id, $3, $4 FROM process WHERE node = $1 AND key = $2" OR_UPDATE RAISE(
            "peak_bytes"),
        SQL_VALUES(sql_text(node), sql_bits(key), sql_number(peak_bytes), sql_bits(GAUGE_TOP_BIT)));
}

struct lh_error *store_clear_places(struct transaction *tx, int64_t process)
{
    return database_run(tx->database, "UPDATE gauge SET places = places & $2 WHERE process = $1",
                        SQL_VALUES(sql_number(process), sql_bits(GAUGE_TOP_BIT)));
}

struct lh_error *store_hand_down_gauge(struct transaction *tx, int64_t process, int64_t heir)
{
    LH_TRY(database_run(
        tx->database,
        "INSERT INTO gauge (process, last_sample_ms, places)"
        "  SELECT $2, last_sample_ms, $3 FROM gauge AS former WHERE process = $1" OR_UPDATE RAISE(
            "last_sample_ms"),
        SQL_VALUES(sql_number(process), sql_number(heir), sql_bits(GAUGE_TOP_BIT))));
    return store_drop_gauge(tx, process);
}

struct lh_error *store_drop_gauge(struct transaction *tx, int64_t process)
{
    return database_run(tx->database, "DELETE FROM gauge WHERE process = $1",
                        SQL_VALUES(sql_number(process)));
}
