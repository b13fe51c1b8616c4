#include "server/store/audit.h"

#include "server/store/database/database.h"

struct lh_error *store_add_audit(struct transaction *tx, const Lh__AuditEntry *entry, int64_t kept,
                                 struct audit_place *place)
{
    int64_t last = 0;
    LH_TRY(database_number(tx->database, "SELECT max(number) FROM audit WHERE series = $1",
                           SQL_VALUES(sql_number(place->series)), &last));
    place->number = last + 1;
    LH_TRY(database_run(
        tx->database, "INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        SQL_VALUES(sql_number(place->series), sql_number(place->number),
                   sql_number(entry->time_unix_ms), sql_text(entry->who), sql_text(entry->role),
                   sql_text(entry->address), sql_text(entry->action), sql_text(entry->details),
                   sql_number(entry->outcome), sql_text(entry->result))));
    return database_run(tx->database, "DELETE FROM audit WHERE series = $1 AND number <= $2",
                        SQL_VALUES(sql_number(place->series), sql_number(place->number - kept)));
}

struct lh_error *store_conclude_audit(struct transaction *tx, struct audit_place place,
                                      const Lh__AuditEntry *entry)
{
    return database_run(
        tx->database,
        "UPDATE audit SET outcome = $3, result = $4 WHERE series = $1 AND number = $2",
        SQL_VALUES(sql_number(place.series), sql_number(place.number), sql_number(entry->outcome),
                   sql_text(entry->result)));
}

#define FROM_MATCHING                                                                              \
    " FROM audit WHERE time_ms BETWEEN $1 AND $2 AND outcome = coalesce($3, outcome)"              \
    "  AND (CAST($4 AS TEXT) IS NULL OR who = $4) AND (CAST($5 AS TEXT) IS NULL OR action = $5"    \
    "    OR substr(action, 1, length($5) + 1) = $5 || ' ')"

#define VALUES_OF(query)                                                                           \
    sql_number((query)->since_unix_ms),                                                            \
        sql_number((query)->has_until_unix_ms ? (query)->until_unix_ms : INT64_MAX),               \
        sql_number_if((query)->refused, LH__AUDIT_ENTRY__OUTCOME__REFUSED),                        \
        sql_text((query)->who), sql_text((query)->action)

struct lh_error *store_list_audit(struct transaction *tx, struct lh_arena *arena,
                                  const Lh__AuditQuery *query, Lh__AuditReply *list)
{
    LH_TRY(database_number(tx->database, "SELECT count(*)" FROM_MATCHING,
                           SQL_VALUES(VALUES_OF(query)), &list->entries_total));
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT time_ms, who, role, address, action, details, outcome, result" FROM_MATCHING
        "  ORDER BY time_ms DESC, series DESC, number DESC LIMIT $6",
        SQL_VALUES(VALUES_OF(query), sql_number(query->limit ? query->limit : INT64_MAX)));
    while (rows_next(&rows)) {
        Lh__AuditEntry *entry = lh_pb_new(arena, &lh__audit_entry__descriptor);
        LH_TRY_ALLOC(entry && LH_PB_ADD(arena, list, entries, entry));
        entry->time_unix_ms = rows_number(&rows);
        entry->who = rows_text(&rows, arena);
        entry->role = rows_text(&rows, arena);
        entry->address = rows_text(&rows, arena);
        entry->action = rows_text(&rows, arena);
        entry->details = rows_text(&rows, arena);
        entry->outcome = (Lh__AuditEntry__Outcome)rows_number(&rows);
        entry->result = rows_text(&rows, arena);
    }
    list->truncated = (int64_t)list->n_entries < list->entries_total;
    return rows_finish(&rows);
}
