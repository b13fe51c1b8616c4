#include "server/store/import_pieces.h"

#include "base/clock.h"
#include "server/store/database/database.h"

enum { PIECES_AT_ONCE = 16 };

#define PIECE_KEPT_MS (6 * LH_HOUR_MS)

struct lh_error *store_add_import_piece(struct transaction *tx, uint64_t upload, uint64_t offset,
                                        struct lh_bytes piece, int64_t now_unix_ms)
{
    return database_run(
        tx->database,
        "INSERT INTO import_piece VALUES ($1, $2, $3, $4)"
        "  ON CONFLICT (upload, position) DO UPDATE SET time_ms = $3, body = $4",
        SQL_VALUES(sql_bits(upload), sql_bits(offset), sql_number(now_unix_ms), sql_blob(piece)));
}

struct lh_error *store_join_import_pieces(struct transaction *tx, uint64_t upload, uint64_t len,
                                          struct lh_buffer *joined)
{
    // A piece at a time, as a result from PostgreSQL is held in memory whole.
    while (joined->len < len) {
        LH_AUTO(rows_deinit)
        struct rows rows = database_query(
            tx->database, "SELECT body FROM import_piece WHERE upload = $1 AND position = $2",
            SQL_VALUES(sql_bits(upload), sql_bits(joined->len)));
        struct lh_bytes piece = rows_next(&rows) ? rows_blob(&rows) : (struct lh_bytes){0};
        if (piece.len)
            lh_buffer_append(joined, piece.data, piece.len);
        LH_TRY(rows_finish(&rows));
        LH_TRY(lh_buffer_error(joined));
        if (!piece.len || joined->len > len)
            return lh_error_new(LH_NOT_FOUND, "a piece of the import is missing; run it again");
    }
    return NULL;
}

struct lh_error *store_drop_import_pieces(struct transaction *tx, uint64_t upload)
{
    return database_run(tx->database, "DELETE FROM import_piece WHERE upload = $1",
                        SQL_VALUES(sql_bits(upload)));
}

struct lh_error *store_collect_import_pieces(struct transaction *tx, int64_t now_unix_ms,
                                             bool *has_more)
{
    LH_TRY(database_run(
        tx->database,
        "DELETE FROM import_piece WHERE (upload, position) IN"
        "  (SELECT upload, position FROM import_piece WHERE time_ms < $1 LIMIT $2)",
        SQL_VALUES(sql_number(now_unix_ms - PIECE_KEPT_MS), sql_number(PIECES_AT_ONCE))));
    return database_has_changed(tx->database, has_more);
}
