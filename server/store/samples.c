#include "server/store/samples.h"

#include "server/store/bundles.h"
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
    waiting_samples waiting; // those in the range, which follow all that are filed
};

static struct sql_value sql_owner(struct sample_owner owner)
{
    return owner.node ? sql_text(owner.node) : sql_number(owner.process);
}

static struct lh_error *load_body(const struct search *search, int64_t time_unix_ms,
                                  struct lh_bytes body)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_sample sample;
    LH_TRY(lh_error_wrap(lh_sample_unpack(&scratch, body, &sample), "a stored sample of counters"));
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
        int64_t time_unix_ms = rows_number(&rows);
        LH_TRY(load_body(search, time_unix_ms, rows_blob(&rows)));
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

/// The time of the filed sample that has `skipped` before it in the range; -1 if there is none.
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

static struct lh_error *find_last_filed(struct transaction *tx, struct sample_owner owner,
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

static struct lh_error *find_waiting(struct transaction *tx, struct sample_owner owner,
                                     struct waiting *waiting)
{
    return owner.node ? store_find_waiting_of_node(tx, owner.node, waiting)
                      : store_find_waiting(tx, owner.process, waiting);
}

struct lh_error *store_find_last_sample(struct transaction *tx, struct sample_owner owner,
                                        struct time_range range, int64_t *time_unix_ms)
{
    struct waiting waiting;
    LH_TRY(find_waiting(tx, owner, &waiting));
    *time_unix_ms = waiting.last_unix_ms;
    if (waiting.places && !waiting.unposted && time_range_has(range, waiting.last_unix_ms))
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    waiting_samples last = {0};
    LH_TRY(store_list_waiting(tx, &scratch, &waiting, range, WAITING_LAST, &last));
    if (!last.count)
        return find_last_filed(tx, owner, range, time_unix_ms);
    *time_unix_ms = last.items[last.count - 1].time_unix_ms;
    return NULL;
}

/// NULL if there is none.
static const struct waiting_sample *last_waiting(const struct search *search,
                                                 struct time_range slot, bool only_in_depth)
{
    for (size_t i = search->waiting.count; i-- > 0;) {
        const struct waiting_sample *sample = &search->waiting.items[i];
        if (time_range_has(slot, sample->time_unix_ms) && (sample->is_in_depth || !only_in_depth))
            return sample;
    }
    return NULL;
}

static struct lh_error *load_last_of(const struct search *search, struct time_range slot,
                                     bool only_in_depth, bool *found)
{
    static const char select_in_depth[] =
        "SELECT time_ms, body FROM sample INDEXED BY sample_in_depth"
        "  WHERE process = $1 AND in_depth = 1" IN_RANGE " ORDER BY time_ms DESC LIMIT 1";
    const struct waiting_sample *waiting = last_waiting(search, slot, only_in_depth);
    if ((*found = waiting != NULL))
        return load_body(search, waiting->time_unix_ms, waiting->body);
    return load_rows(search, only_in_depth ? select_in_depth : select_last(search->owner), slot,
                     found);
}

struct lh_error *store_load_sample_of_each(struct transaction *tx, int64_t process,
                                           const struct time_range *slots, size_t count,
                                           struct lh_arena *arena, struct lh_counters *counters)
{
    if (!count)
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct search search = {tx, {process, NULL}, arena, counters, {0}};
    struct time_range range = {slots[0].since_unix_ms, 0};
    for (size_t i = 0; i < count; i++)
        range.until_unix_ms = LH_MAX(range.until_unix_ms, slots[i].until_unix_ms);
    struct waiting waiting;
    LH_TRY(store_find_waiting(tx, process, &waiting));
    LH_TRY(store_list_waiting(tx, &scratch, &waiting, range,
                              count == 1 ? WAITING_LAST : WAITING_ALL, &search.waiting));
    for (size_t i = 0; i < count; i++)
        if (!last_waiting(&search, slots[i], false))
            LH_TRY(database_read_ahead(tx->database, select_last(search.owner),
                                       SQL_VALUES(sql_number(process),
                                                  sql_number(slots[i].since_unix_ms),
                                                  sql_number(slots[i].until_unix_ms))));
    for (size_t i = 0; i < count; i++)
        LH_TRY(load_last_of(&search, slots[i], false, &(bool){false}));
    return NULL;
}

static struct lh_error *load_one_of(const struct search *search, struct time_range slot)
{
    bool found = false;
    if (!search->owner.node && slot.since_unix_ms < slot.until_unix_ms)
        LH_TRY(load_last_of(search, slot, true, &found));
    return found ? NULL : load_last_of(search, slot, false, &found);
}

static struct lh_error *load_all(const struct search *search, struct time_range range)
{
    LH_TRY(load_rows(
        search, FOR_OWNER(search->owner, "SELECT time_ms, body FROM", IN_RANGE " ORDER BY time_ms"),
        range, NULL));
    for (size_t i = 0; i < search->waiting.count; i++)
        LH_TRY(load_body(search, search->waiting.items[i].time_unix_ms,
                         search->waiting.items[i].body));
    return NULL;
}

static struct lh_error *load_spread(const struct search *search, struct time_range range,
                                    int64_t most)
{
    const waiting_samples *waiting = &search->waiting;
    int64_t first_ms, last_ms;
    LH_TRY(find_time(search, range, 0, &first_ms));
    if (waiting->count) {
        first_ms = first_ms < 0 ? waiting->items[0].time_unix_ms : first_ms;
        last_ms = waiting->items[waiting->count - 1].time_unix_ms;
    } else {
        LH_TRY(find_last_filed(search->tx, search->owner, range, &last_ms));
    }
    LH_TRY(load_one_of(search, (struct time_range){first_ms, first_ms}));
    int64_t slots = most - 2, inner_ms = last_ms - first_ms - 1;
    for (int64_t i = 0; i < slots; i++)
        LH_TRY(load_one_of(search, (struct time_range){first_ms + 1 + inner_ms * i / slots,
                                                       first_ms + inner_ms * (i + 1) / slots}));
    return load_one_of(search, (struct time_range){last_ms, last_ms});
}

struct lh_error *store_load_samples(struct transaction *tx, struct sample_owner owner,
                                    struct time_range range, int64_t most, struct lh_arena *arena,
                                    struct lh_counters *counters)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct search search = {tx, owner, arena, counters, {0}};
    struct waiting waiting;
    LH_TRY(find_waiting(tx, owner, &waiting));
    LH_TRY(store_list_waiting(tx, &scratch, &waiting, range, most <= 2 ? WAITING_LAST : WAITING_ALL,
                              &search.waiting));
    if (most < 2)
        return load_last_of(&search, range, false, &(bool){false});
    if (most == 2 && search.waiting.count) {
        int64_t first_filed_ms;
        LH_TRY(find_time(&search, range, 0, &first_filed_ms));
        struct time_range earlier = {range.since_unix_ms, search.waiting.items[0].time_unix_ms - 1};
        if (first_filed_ms < 0)
            LH_TRY(store_list_waiting(tx, &scratch, &waiting, earlier, WAITING_FIRST,
                                      &search.waiting));
    }
    int64_t room = most - (int64_t)search.waiting.count, excess_ms = 0;
    if (room >= 0)
        LH_TRY(find_time(&search, range, room, &excess_ms));
    return excess_ms < 0 ? load_all(&search, range) : load_spread(&search, range, most);
}
