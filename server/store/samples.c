#include "server/store/samples.h"

#include "server/store/database.h"

/// The statement for the owner's table. The owner is $1.
#define FOR_OWNER(owner, before, after)                                                            \
    ((owner).node ? before " node_sample WHERE node = $1" after                                    \
                  : before " sample WHERE process = $1" after)
#define IN_RANGE " AND time_ms BETWEEN $2 AND $3"

/// A query over a range of one owner's samples, and where their readings go.
struct search {
    struct transaction *tx;
    struct sample_owner owner;
    struct lh_arena *arena;
    struct lh_counters *counters;
};

static struct sql_value sql_owner(struct sample_owner owner)
{
    return owner.node ? sql_text(owner.node) : sql_number(owner.process);
}

static struct sql_value sql_reading(const struct lh_sample *sample, enum lh_counter counter)
{
    int64_t value = lh_sample_get(sample, counter);
    return sql_number_if(value >= 0, value);
}

static struct lh_error *update_process(struct transaction *tx, int64_t process,
                                       int64_t time_unix_ms, const struct lh_sample *sample)
{
    // The kernel's own peak can fall a little, or be reset.
    return database_run(tx->database,
                        "UPDATE process SET private_bytes = $2, resident_bytes = $3,"
                        "  virtual_bytes = $4,"
                        "  peak_bytes = CASE WHEN peak_bytes > $5 THEN peak_bytes ELSE $5 END,"
                        "  last_sample_ms ="
                        "    CASE WHEN last_sample_ms > $6 THEN last_sample_ms ELSE $6 END"
                        "  WHERE id = $1",
                        SQL_VALUES(sql_number(process), sql_reading(sample, LH_COUNTER_PRIVATE),
                                   sql_reading(sample, LH_COUNTER_RESIDENT),
                                   sql_reading(sample, LH_COUNTER_VIRTUAL),
                                   sql_reading(sample, LH_COUNTER_PEAK), sql_number(time_unix_ms)));
}

static struct sql_value sql_in_depth(const struct lh_sample *sample)
{
    return sql_number(lh_sample_get(sample, LH_COUNTER_IN_ANONYMOUS) >= 0);
}

struct lh_error *store_add_sample(struct transaction *tx, struct sample_owner owner,
                                  const Lh__CounterReport *report, const struct lh_sample *sample)
{
    const struct sql_value *values =
        SQL_VALUES(sql_owner(owner), sql_number(report->time_unix_ms),
                   sql_blob(lh_bytes_of_pb(report->body)), sql_in_depth(sample));
    if (owner.node)
        return database_run(tx->database,
                            "INSERT INTO node_sample SELECT $1, $2, $3 WHERE NOT EXISTS"
                            "  (SELECT 1 FROM node WHERE name = $1 AND hourly_ms > $2)"
                            "  ON CONFLICT DO NOTHING",
                            values);
    // The key has the service, which may have changed, so a conflict would not show every repeat.
    LH_TRY(database_run(tx->database,
                        "INSERT INTO sample (process, time_ms, body, in_depth, service)"
                        "  SELECT $1, $2, $3, $4, service FROM process WHERE id = $1"
                        "  AND hourly_ms <= $2 AND NOT EXISTS"
                        "  (SELECT 1 FROM sample WHERE process = $1 AND time_ms = $2)",
                        values));
    bool has_changed;
    LH_TRY(database_has_changed(tx->database, &has_changed));
    if (!has_changed)
        return NULL;
    return update_process(tx, owner.process, report->time_unix_ms, sample);
}

struct lh_error *store_add_sample_after(struct transaction *tx, const struct process_tail *tail,
                                        const Lh__CounterReport *report,
                                        const struct lh_sample *sample)
{
    if (report->time_unix_ms <= tail->last_sample_unix_ms)
        return store_add_sample(tx, (struct sample_owner){.process = tail->id}, report, sample);
    LH_TRY(database_append(tx->database,
                           "INSERT INTO sample (process, time_ms, body, in_depth, service)"
                           "  VALUES ($1, $2, $3, $4, $5)",
                           SQL_VALUES(sql_number(tail->id), sql_number(report->time_unix_ms),
                                      sql_blob(lh_bytes_of_pb(report->body)), sql_in_depth(sample),
                                      sql_text(tail->service))));
    return update_process(tx, tail->id, report->time_unix_ms, sample);
}

static struct lh_error *load_row(const struct search *search, struct rows *rows)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    int64_t time_unix_ms = rows_number(rows);
    struct lh_sample sample;
    LH_TRY(lh_error_wrap(lh_sample_unpack(&scratch, rows_blob(rows), &sample),
                         "a stored sample of counters"));
    return lh_sample_append(search->arena, &sample, time_unix_ms, search->counters);
}

/// `sql` gives times and bodies. `*found`, if given, is set when there is a row.
static struct lh_error *load_rows(const struct search *search, const char *sql,
                                  struct time_range range, bool *found)
{
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(search->tx->database, sql,
                       SQL_VALUES(sql_owner(search->owner), sql_number(range.since_unix_ms),
                                  sql_number(range.until_unix_ms)));
    while (rows_next(&rows)) {
        LH_TRY(load_row(search, &rows));
        if (found)
            *found = true;
    }
    return rows_finish(&rows);
}

static const char *select_last(struct sample_owner owner)
{
    static const char of_node[] = "SELECT time_ms, body FROM node_sample WHERE node = $1" IN_RANGE
                                  "  ORDER BY time_ms DESC LIMIT 1";
    static const char of_process[] = "SELECT time_ms, body FROM sample WHERE process = $1" IN_RANGE
                                     "  ORDER BY time_ms DESC LIMIT 1";
    return owner.node ? of_node : of_process;
}

struct lh_error *store_expect_last_sample(struct transaction *tx, struct sample_owner owner,
                                          struct time_range range)
{
    return database_read_ahead(tx->database, select_last(owner),
                               SQL_VALUES(sql_owner(owner), sql_number(range.since_unix_ms),
                                          sql_number(range.until_unix_ms)));
}

struct lh_error *store_load_last_sample(struct transaction *tx, struct sample_owner owner,
                                        struct time_range range, struct lh_arena *arena,
                                        struct lh_counters *counters)
{
    return load_rows(&(struct search){tx, owner, arena, counters}, select_last(owner), range, NULL);
}

/// The time of the sample that has `skipped` before it in the range; -1 if there is none.
static struct lh_error *find_time(const struct search *search, struct time_range range,
                                  int64_t skipped, int64_t *time_unix_ms)
{
    *time_unix_ms = -1;
    return database_number(search->tx->database,
                           FOR_OWNER(search->owner, "SELECT time_ms FROM",
                                     IN_RANGE " ORDER BY time_ms LIMIT 1 OFFSET $4"),
                           SQL_VALUES(sql_owner(search->owner), sql_number(range.since_unix_ms),
                                      sql_number(range.until_unix_ms), sql_number(skipped)),
                           time_unix_ms);
}

struct lh_error *store_find_last_sample(struct transaction *tx, struct sample_owner owner,
                                        struct time_range range, int64_t *time_unix_ms)
{
    *time_unix_ms = 0;
    return database_number(
        tx->database,
        FOR_OWNER(owner, "SELECT time_ms FROM", IN_RANGE " ORDER BY time_ms DESC LIMIT 1"),
        SQL_VALUES(sql_owner(owner), sql_number(range.since_unix_ms),
                   sql_number(range.until_unix_ms)),
        time_unix_ms);
}

static struct lh_error *load_one_of(const struct search *search, struct time_range slot)
{
    bool found = false;
    if (!search->owner.node)
        LH_TRY(load_rows(search,
                         "SELECT time_ms, body FROM sample INDEXED BY sample_in_depth"
                         "  WHERE process = $1 AND in_depth = 1" IN_RANGE
                         "  ORDER BY time_ms DESC LIMIT 1",
                         slot, &found));
    return found ? NULL
                 : store_load_last_sample(search->tx, search->owner, slot, search->arena,
                                          search->counters);
}

struct lh_error *store_load_samples(struct transaction *tx, struct sample_owner owner,
                                    struct time_range range, int64_t most, struct lh_arena *arena,
                                    struct lh_counters *counters)
{
    struct search search = {tx, owner, arena, counters};
    if (most < 2)
        return store_load_last_sample(tx, owner, range, arena, counters);
    int64_t first_ms, excess_ms, last_ms;
    LH_TRY(find_time(&search, range, most, &excess_ms));
    if (excess_ms < 0)
        return load_rows(
            &search, FOR_OWNER(owner, "SELECT time_ms, body FROM", IN_RANGE " ORDER BY time_ms"),
            range, NULL);
    LH_TRY(find_time(&search, range, 0, &first_ms));
    LH_TRY(store_find_last_sample(tx, owner, range, &last_ms));
    LH_TRY(load_one_of(&search, (struct time_range){first_ms, first_ms}));
    int64_t slots = most - 2, inner_ms = last_ms - first_ms - 1;
    for (int64_t i = 0; i < slots; i++)
        LH_TRY(load_one_of(&search, (struct time_range){first_ms + 1 + inner_ms * i / slots,
                                                        first_ms + inner_ms * (i + 1) / slots}));
    return load_one_of(&search, (struct time_range){last_ms, last_ms});
}
