#include "server/store/counters/filed.h"

#include "base/log.h"
#include "server/store/counters/sql_owner.h"

#define OF_PROCESS " FROM sample WHERE process = $1"
#define OF_NODE " FROM node_sample WHERE node = $1"

// It spares PostgreSQL the earlier partitions. SQLite would seek to it, and step through the day.
#define WITHIN_REACH SQL_EITHER("", " AND time_ms >= $2")

// The strips that begin in the range, from $3 to $4, and the last before them that may reach it.
#define REACHING(of_owner)                                                                         \
    of_owner WITHIN_REACH " AND time_ms <= $4 AND time_ms >= coalesce((SELECT time_ms" of_owner    \
                          "  AND time_ms BETWEEN $2 AND $3 ORDER BY time_ms DESC LIMIT 1), $3)"

/// No strip that begins before this reaches the range.
static struct sql_value sql_reach(struct time_range range)
{
    return sql_number(range.since_unix_ms - range.since_unix_ms % STRIP_SPAN_MS);
}

/// The next columns are the strip's time and body.
static struct strip_reader read_strip(struct rows *rows)
{
    int64_t first_unix_ms = rows_number(rows);
    return strip_reader_of(first_unix_ms, rows_blob(rows));
}

static bool next_sample(struct strip_reader *reader)
{
    if (strip_next(reader))
        return true;
    if (reader->in.failed)
        lh_log(LH_LOG_WARNING, "passing over the rest of a damaged strip of counters");
    return false;
}

static bool keep_body(struct lh_arena *arena, struct stored_sample *sample)
{
    return (sample->body.data = lh_arena_copy(arena, sample->body.data, sample->body.len));
}

struct listing {
    struct lh_arena *arena;
    struct sample_owner owner;
    struct time_range reached, taken; // by the strips to read, and of their samples
    size_t most;
    stored_samples *list;
    const char *service; // of the first strip
};

static struct lh_error *list_strips(struct transaction *tx, struct listing *listing)
{
    static const char of_node[] =
        "SELECT NULL, time_ms, body" REACHING(OF_NODE) " ORDER BY time_ms LIMIT $5";
    static const char of_process[] =
        "SELECT service, time_ms, body" REACHING(OF_PROCESS) " ORDER BY time_ms LIMIT $5";
    struct time_range range = listing->reached;
    size_t room = LH_MIN(listing->most, INT32_MAX);
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, listing->owner.node ? of_node : of_process,
        SQL_VALUES(sql_owner(listing->owner), sql_reach(range), sql_number(range.since_unix_ms),
                   sql_number(range.until_unix_ms), sql_number((int64_t)room + 1)));
    while (room && rows_next(&rows)) {
        if (listing->service)
            rows_blob(&rows);
        else
            listing->service = rows_text(&rows, listing->arena);
        for (struct strip_reader reader = read_strip(&rows); room && next_sample(&reader);) {
            struct stored_sample sample = reader.sample;
            if (!time_range_has(listing->taken, sample.time_unix_ms))
                continue;
            LH_TRY_ALLOC(keep_body(listing->arena, &sample) &&
                         LH_PUSH(listing->arena, listing->list, sample));
            room--;
        }
    }
    return rows_finish(&rows);
}

struct lh_error *store_list_filed(struct transaction *tx, struct lh_arena *arena,
                                  struct sample_owner owner, struct time_range range, int64_t most,
                                  stored_samples *list)
{
    return list_strips(tx, &(struct listing){arena, owner, range, range, (size_t)most, list, NULL});
}

static const char *select_last(struct sample_owner owner, bool only_in_depth)
{
#define LATEST(count) " AND time_ms BETWEEN $2 AND $3 ORDER BY time_ms DESC LIMIT " #count
    static const char of_node[] = "SELECT time_ms, body" OF_NODE LATEST(1);
    static const char of_process[] = "SELECT time_ms, body" OF_PROCESS LATEST(1);
    // The latest strip may have its samples in depth only after the range.
    static const char in_depth[] = "SELECT time_ms, body FROM sample INDEXED BY sample_in_depth"
                                   "  WHERE process = $1 AND in_depth = 1" LATEST(2);
    return owner.node ? of_node : only_in_depth ? in_depth : of_process;
}

struct lh_error *store_expect_last_filed(struct transaction *tx, struct sample_owner owner,
                                         struct time_range range)
{
    return database_read_ahead(
        tx->database, select_last(owner, false),
        SQL_VALUES(sql_owner(owner), sql_reach(range), sql_number(range.until_unix_ms)));
}

struct lh_error *store_find_last_filed(struct transaction *tx, struct lh_arena *arena,
                                       struct sample_owner owner, struct time_range range,
                                       bool only_in_depth, struct stored_sample *last)
{
    *last = (struct stored_sample){.time_unix_ms = -1};
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, select_last(owner, only_in_depth),
        SQL_VALUES(sql_owner(owner), sql_reach(range), sql_number(range.until_unix_ms)));
    while (last->time_unix_ms < 0 && rows_next(&rows)) {
        for (struct strip_reader reader = read_strip(&rows); next_sample(&reader);)
            if (time_range_has(range, reader.sample.time_unix_ms) &&
                (reader.sample.is_in_depth || !only_in_depth))
                *last = reader.sample;
        LH_TRY_ALLOC(last->time_unix_ms < 0 || keep_body(arena, last));
    }
    return rows_finish(&rows);
}

static struct lh_error *insert_strip(struct transaction *tx, const struct samples_to_file *samples,
                                     struct lh_bytes strip)
{
    struct sql_value owner = sql_owner(samples->owner), count = sql_number((int64_t)samples->count),
                     time = sql_number(samples->items[0].time_unix_ms);
    if (samples->owner.node)
        return database_append(
            tx->database,
            "INSERT INTO node_sample (node, time_ms, samples, body) VALUES ($1, $2, $3, $4)",
            SQL_VALUES(owner, time, count, sql_blob(strip)));
    bool is_in_depth = false;
    for (size_t i = 0; i < samples->count; i++)
        is_in_depth |= samples->items[i].is_in_depth;
    return database_append(tx->database,
                           "INSERT INTO sample (process, time_ms, samples, body, in_depth, service)"
                           "  VALUES ($1, $2, $3, $4, $5, $6)",
                           SQL_VALUES(owner, time, count, sql_blob(strip), sql_number(is_in_depth),
                                      sql_text(samples->service)));
}

struct lh_error *store_append_filed(struct transaction *tx, const struct samples_to_file *samples)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer strip = {0};
    struct samples_to_file part = *samples;
    LH_TRY_ALLOC(lh_buffer_extend(&strip, STRIP_MOST_BYTES)); // so that it need not grow by steps
    for (size_t left = samples->count; left; left -= part.count, part.items += part.count) {
        lh_buffer_truncate(&strip, 0);
        part.count = strip_write(part.items, left, &strip);
        LH_TRY(lh_buffer_error(&strip));
        LH_TRY(insert_strip(tx, &part, lh_buffer_bytes(&strip)));
    }
    return NULL;
}

/// The strips around a range, which are taken apart and made anew.
struct rewriting {
    struct lh_arena arena;
    struct sample_owner owner;
    struct time_range range;
    const char *service;
    stored_samples before, after;
};

static void rewriting_deinit(struct rewriting *rewriting)
{
    lh_arena_deinit(&rewriting->arena);
}

static struct lh_error *take_apart(struct transaction *tx, struct rewriting *rewriting)
{
    struct listing listing = {&rewriting->arena, rewriting->owner, rewriting->range,
                              {0, INT64_MAX},    SIZE_MAX,         &rewriting->before,
                              rewriting->service};
    LH_TRY(list_strips(tx, &listing));
    rewriting->service = listing.service;
    return NULL;
}

static struct lh_error *make_anew(struct transaction *tx, const struct rewriting *rewriting)
{
    struct sample_owner owner = rewriting->owner;
    struct time_range range = rewriting->range;
    LH_TRY(database_run(
        tx->database, owner.node ? "DELETE" REACHING(OF_NODE) : "DELETE" REACHING(OF_PROCESS),
        SQL_VALUES(sql_owner(owner), sql_reach(range), sql_number(range.since_unix_ms),
                   sql_number(range.until_unix_ms))));
    return store_append_filed(tx, &(struct samples_to_file){owner, rewriting->service,
                                                            rewriting->after.items,
                                                            rewriting->after.count});
}

static struct lh_error *merge(struct rewriting *rewriting, const struct samples_to_file *samples,
                              enum filed_twins twins, bool *has_changed)
{
    const stored_samples *filed = &rewriting->before;
    for (size_t old = 0, given = 0; old < filed->count || given < samples->count;) {
        int order = old == filed->count       ? 1
                    : given == samples->count ? -1
                                              : LH_COMPARE(filed->items[old].time_unix_ms,
                                                           samples->items[given].time_unix_ms);
        bool takes_given = order > 0 || (order == 0 && twins == REPLACE_FILED_TWINS);
        LH_TRY_ALLOC(LH_PUSH(&rewriting->arena, &rewriting->after,
                             takes_given ? samples->items[given] : filed->items[old]));
        *has_changed |= takes_given;
        old += order <= 0;
        given += order >= 0;
    }
    return NULL;
}

struct lh_error *store_merge_filed(struct transaction *tx, const struct samples_to_file *samples,
                                   enum filed_twins twins, bool *has_changed)
{
    bool differs = false;
    LH_AUTO(rewriting_deinit)
    struct rewriting rewriting = {.owner = samples->owner, .service = samples->service};
    if (samples->count) {
        rewriting.range = (struct time_range){samples->items[0].time_unix_ms,
                                              samples->items[samples->count - 1].time_unix_ms};
        LH_TRY(take_apart(tx, &rewriting));
        LH_TRY(merge(&rewriting, samples, twins, &differs));
    }
    if (has_changed)
        *has_changed = differs;
    return differs ? make_anew(tx, &rewriting) : NULL;
}

struct lh_error *store_thin_filed(struct transaction *tx, struct sample_owner owner,
                                  struct time_range range, const int64_t *kept_unix_ms,
                                  size_t kept_count)
{
    LH_AUTO(rewriting_deinit) struct rewriting rewriting = {.owner = owner, .range = range};
    LH_TRY(take_apart(tx, &rewriting));
    size_t kept = 0;
    for (size_t i = 0; i < rewriting.before.count; i++) {
        const struct stored_sample *sample = &rewriting.before.items[i];
        while (kept < kept_count && kept_unix_ms[kept] < sample->time_unix_ms)
            kept++;
        if (!time_range_has(range, sample->time_unix_ms) ||
            (kept < kept_count && kept_unix_ms[kept] == sample->time_unix_ms))
            LH_TRY_ALLOC(LH_PUSH(&rewriting.arena, &rewriting.after, *sample));
    }
    return make_anew(tx, &rewriting);
}

struct lh_error *store_drop_filed(struct transaction *tx, struct sample_owner owner)
{
    return database_run(tx->database, owner.node ? "DELETE" OF_NODE : "DELETE" OF_PROCESS,
                        SQL_VALUES(sql_owner(owner)));
}
