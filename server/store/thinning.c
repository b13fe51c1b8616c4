#include "server/store/thinning.h"

#include "server/store/compression.h"
#include "server/store/counters/filing.h"
#include "server/store/database/database.h"

enum { ENTRIES_AT_ONCE = 64 }; // an agent's longest segment, and the keyframe after it

/// `*is_whole` is false if the segment may go on.
static struct lh_error *list_entries(struct transaction *tx, struct lh_arena *arena,
                                     int64_t process, int64_t from_age_ms,
                                     struct stored_segment *segment, bool *is_whole)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT age_ms, time_ms, final + paused, keyframe_age_ms FROM snapshot"
        "  WHERE process = $1 AND age_ms >= $2 ORDER BY age_ms LIMIT $3",
        SQL_VALUES(sql_number(process), sql_number(from_age_ms), sql_number(ENTRIES_AT_ONCE)));
    size_t count = 0;
    for (; !segment->has_next && rows_next(&rows); count++) {
        struct segment_entry entry = {.age_ms = rows_number(&rows)};
        entry.time_unix_ms = rows_number(&rows);
        entry.is_sampled = !rows_number(&rows);
        if (rows_number(&rows) == entry.age_ms && segment->entries.count) {
            segment->has_next = true;
            segment->next = entry;
            continue;
        }
        LH_TRY_ALLOC(LH_PUSH(arena, &segment->entries, entry));
        segment->times.since_unix_ms = LH_MIN(segment->times.since_unix_ms, entry.time_unix_ms);
        segment->times.until_unix_ms = LH_MAX(segment->times.until_unix_ms, entry.time_unix_ms);
    }
    *is_whole = segment->has_next || count < ENTRIES_AT_ONCE;
    return rows_finish(&rows);
}

struct lh_error *store_list_segment(struct transaction *tx, struct lh_arena *arena, int64_t process,
                                    int64_t from_age_ms, struct stored_segment *segment)
{
    *segment = (struct stored_segment){.times = {INT64_MAX, 0}};
    for (;;) {
        bool is_whole = false;
        LH_TRY(list_entries(tx, arena, process, from_age_ms, segment, &is_whole));
        if (is_whole)
            return NULL;
        from_age_ms = segment->entries.items[segment->entries.count - 1].age_ms + 1;
    }
}

struct lh_error *store_find_time_below(struct transaction *tx, int64_t process, int64_t age_ms,
                                       int64_t *time_unix_ms)
{
    *time_unix_ms = 0;
    return database_number(tx->database,
                           "SELECT time_ms FROM snapshot WHERE process = $1 AND age_ms < $2"
                           "  ORDER BY age_ms DESC LIMIT 1",
                           SQL_VALUES(sql_number(process), sql_number(age_ms)), time_unix_ms);
}

struct lh_error *store_note_asked(struct transaction *tx, const char *node, uint64_t key,
                                  int64_t age_ms)
{
    return database_run(tx->database,
                        "INSERT INTO asked_snapshot SELECT id, $3 FROM process"
                        "  WHERE node = $1 AND key = $2 ON CONFLICT DO NOTHING",
                        SQL_VALUES(sql_text(node), sql_bits(key), sql_number(age_ms)));
}

static struct lh_error *read_ages(struct transaction *tx, const char *sql,
                                  const struct sql_value *values, struct lh_map *ages)
{
    LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, sql, values);
    while (rows_next(&rows))
        LH_TRY_ALLOC(lh_map_insert(ages, (uint64_t)rows_number(&rows)));
    return rows_finish(&rows);
}

struct lh_error *store_list_kept_ages(struct transaction *tx, const struct upkeep *process,
                                      struct lh_map *asked, struct lh_map *named)
{
    LH_TRY(read_ages(tx, "SELECT age_ms FROM asked_snapshot WHERE process = $1",
                     SQL_VALUES(sql_number(process->owner.process)), asked));
    return read_ages(tx, "SELECT age_ms FROM trigger_firing WHERE node = $1 AND process = $2",
                     SQL_VALUES(sql_text(process->node), sql_bits(process->key)), named);
}

struct lh_error *store_find_earliest_imported(struct transaction *tx, int64_t *before_unix_ms)
{
    return database_number(
        tx->database,
        "SELECT min(since_ms) FROM (SELECT first_ms AS since_ms FROM process"
        "    WHERE file_key IS NOT NULL AND hourly_ms = 0 AND hourly_age_ms = 0"
        "  UNION ALL SELECT (SELECT min(time_ms) FROM node_sample WHERE node = name) FROM node"
        "    WHERE is_imported = 1 AND hourly_ms = 0) AS whole WHERE since_ms < $1",
        SQL_VALUES(sql_number(*before_unix_ms)), before_unix_ms);
}

struct lh_error *store_find_earliest_needed(struct transaction *tx, int64_t *before_unix_ms)
{
    return database_number(
        tx->database,
        "SELECT min(s.time_ms) FROM snapshot AS s JOIN process AS p ON p.id = s.process"
        "  JOIN tail ON tail.process = p.id"
        "  WHERE s.time_ms < $1 AND (s.age_ms >= last_keyframe_age_ms OR EXISTS"
        "    (SELECT 1 FROM trigger_firing AS f"
        "      WHERE f.node = p.node AND f.process = p.key AND f.age_ms >= s.age_ms))",
        SQL_VALUES(sql_number(*before_unix_ms)), before_unix_ms);
}

struct lh_error *store_pack_body(struct lh_arena *arena, struct lh_bytes body,
                                 struct lh_bytes *stored)
{
    return compression_pack(arena, body, COMPRESSION_USUAL, stored);
}

// The plus keeps SQLite from choosing the index by time.
#define OF_SEGMENT                                                                                 \
    " WHERE process = $1 AND age_ms BETWEEN $4 AND $5"                                             \
    " AND " SQL_EITHER("+", "") "time_ms BETWEEN $2 AND $3"

struct lh_error *store_edit_history(struct transaction *tx, const struct history_edit *edit)
{
    struct sql_value owner = sql_number(edit->owner.process),
                     since = sql_number(edit->times.since_unix_ms),
                     until = sql_number(edit->times.until_unix_ms),
                     first = sql_number(edit->first_age_ms), last = sql_number(edit->last_age_ms);
    switch (edit->kind) {
    case EDIT_FILE_SAMPLES:
        return store_file_waiting(tx, edit->owner.process);
    case EDIT_THIN_SAMPLES:
        return store_thin_filed(tx, edit->owner, edit->times, edit->kept_unix_ms, edit->kept_count);
    case EDIT_DROP_SNAPSHOTS:
        return database_run(tx->database, "DELETE FROM snapshot" OF_SEGMENT,
                            SQL_VALUES(owner, since, until, first, last));
    case EDIT_REPLACE_BODY:
        return database_run(tx->database, "UPDATE snapshot SET body = $6" OF_SEGMENT,
                            SQL_VALUES(owner, since, until, first, last, sql_blob(edit->body)));
    default:
        return database_run(tx->database, "UPDATE snapshot SET keyframe_age_ms = $4" OF_SEGMENT,
                            SQL_VALUES(owner, since, until, first, last));
    }
}
