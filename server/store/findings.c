#include "server/store/findings.h"

#include <endian.h>
#include <stdlib.h>

#include "base/reader.h"
#include "base/text.h"
#include "server/store/database/database.h"

#define COLUMNS                                                                                    \
    "id, service, kind, has_grown, name, site, chief_names, chief_addresses, first_seen_ms,"       \
    " last_seen_ms, judged_until_ms"

#define IS_NOT_FOLLOWED                                                                            \
    " AND id NOT IN (SELECT id FROM tracked_finding UNION SELECT finding FROM mute)"

static struct lh_error *read_findings(struct rows *rows, struct lh_arena *arena,
                                      lh_known_findings *findings)
{
    while (rows_next(rows)) {
        struct lh_known_finding known = {.id = (uint32_t)rows_number(rows)};
        known.service = rows_text(rows, arena);
        known.kind = (Lh__Kind)rows_number(rows);
        known.has_grown = rows_number(rows);
        known.name = rows_text(rows, arena);
        known.site = (uint64_t)rows_number(rows);
        known.chief[0] = (uint64_t)rows_number(rows);
        known.chief[1] = (uint64_t)rows_number(rows);
        known.first_seen_unix_ms = rows_number(rows);
        known.last_seen_unix_ms = rows_number(rows);
        known.judged_until_unix_ms = rows_number(rows);
        struct lh_reader marks = lh_reader_of(rows_blob(rows));
        while (lh_reader_left(&marks) >= sizeof(uint64_t))
            LH_TRY_ALLOC(LH_PUSH(arena, &known.marks, lh_read_u64le(&marks)));
        LH_TRY_ALLOC(LH_PUSH(arena, findings, known));
    }
    return rows_finish(rows);
}

struct lh_error *store_findings_of(struct transaction *tx, struct lh_arena *arena,
                                   const char *service, lh_known_findings *findings)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT " COLUMNS ", marks FROM finding WHERE service = $1 ORDER BY first_seen_ms, id",
        SQL_VALUES(sql_text(service)));
    return read_findings(&rows, arena, findings);
}

struct lh_error *store_findings_like(struct transaction *tx, struct lh_arena *arena,
                                     const char *prefix, lh_known_findings *findings)
{
    size_t free_bits = 4 * (LH_FINDING_ID_DIGITS - strnlen(prefix, LH_FINDING_ID_DIGITS));
    uint64_t digits = strtoull(prefix, NULL, 16);
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT " COLUMNS ", NULL FROM finding WHERE id >= $1 AND id < $2"
        "  ORDER BY last_seen_ms DESC, id",
        SQL_VALUES(sql_bits(digits << free_bits), sql_bits((digits + 1) << free_bits)));
    return read_findings(&rows, arena, findings);
}

struct lh_error *store_finding_ids(struct transaction *tx, struct lh_map *ids)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database, "SELECT id FROM finding", NULL);
    while (rows_next(&rows))
        LH_TRY_ALLOC(lh_map_insert(ids, (uint64_t)rows_number(&rows)));
    return rows_finish(&rows);
}

static struct lh_error *save(struct transaction *tx, const struct lh_known_finding *known)
{
    uint64_t marks[LH_MAX_FINDING_MARKS];
    size_t count = LH_MIN(known->marks.count, LH_COUNT(marks));
    for (size_t i = 0; i < count; i++)
        marks[i] = htole64(known->marks.items[i]);
    return database_run(
        tx->database,
        "INSERT INTO finding (" COLUMNS ", marks)"
        "  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)"
        "  ON CONFLICT (id) DO UPDATE SET has_grown = $4, name = $5, site = $6, chief_names = $7,"
        "  chief_addresses = $8, last_seen_ms = $10, judged_until_ms = $11, marks = $12",
        SQL_VALUES(sql_number(known->id), sql_text(known->service), sql_number(known->kind),
                   sql_number(known->has_grown), sql_text(known->name), sql_bits(known->site),
                   sql_bits(known->chief[0]), sql_bits(known->chief[1]),
                   sql_number(known->first_seen_unix_ms), sql_number(known->last_seen_unix_ms),
                   sql_number(known->judged_until_unix_ms),
                   sql_blob((struct lh_bytes){(const uint8_t *)marks, count * sizeof *marks})));
}

static struct lh_error *bound_service(struct transaction *tx, const char *service,
                                      int64_t keep_from_unix_ms)
{
    return database_run(tx->database,
                        "DELETE FROM finding WHERE last_seen_ms < $2 AND id IN (SELECT id FROM"
                        "  finding WHERE service = $1 ORDER BY last_seen_ms DESC LIMIT $4 OFFSET "
                        "$3)" IS_NOT_FOLLOWED,
                        SQL_VALUES(sql_text(service), sql_number(keep_from_unix_ms),
                                   sql_number(STORE_MAX_FINDINGS_OF_A_SERVICE),
                                   sql_number(INT64_MAX)));
}

struct lh_error *store_save_findings(struct transaction *tx, const lh_known_findings *findings,
                                     int64_t keep_from_unix_ms)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].is_changed)
            LH_TRY(save(tx, &findings->items[i]));
    const char *bounded = NULL;
    for (size_t i = 0; i < findings->count; i++) {
        const struct lh_known_finding *known = &findings->items[i];
        if (known->is_changed && !lh_text_equal(known->service, bounded))
            LH_TRY(bound_service(tx, bounded = known->service, keep_from_unix_ms));
    }
    return database_run(tx->database,
                        "DELETE FROM finding WHERE last_seen_ms < $1 AND id IN (SELECT id FROM"
                        "  finding ORDER BY last_seen_ms DESC LIMIT $3 OFFSET $2)" IS_NOT_FOLLOWED,
                        SQL_VALUES(sql_number(keep_from_unix_ms), sql_number(STORE_MAX_FINDINGS),
                                   sql_number(INT64_MAX)));
}
