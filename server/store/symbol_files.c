#include "server/store/symbol_files.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "proto/symbol_file.h"
#include "server/store/compression.h"
#include "server/store/database/database.h"

// The values of `standing`.
#define ARRIVING "0"
#define WHOLE "1"
#define DROPPED "2"

enum { PIECES_AT_ONCE = 4, ABANDONED_MS = LH_HOUR_MS };

static const char own_arrival[] = "SELECT bytes FROM symbol_file WHERE id = $1 AND origin = $2"
                                  "  AND source = $3 AND standing = " ARRIVING;

struct lh_error *store_measure_arrival(struct transaction *tx, const struct arrival *arrival,
                                       int64_t *bytes)
{
    *bytes = -1;
    LH_TRY(database_number(tx->database, own_arrival,
                           SQL_VALUES(sql_number(arrival->number), sql_number(arrival->origin),
                                      sql_text(arrival->source)),
                           bytes));
    if (*bytes >= 0)
        return NULL;
    return lh_error_new(LH_NOT_FOUND, "the server has no such upload: it has ended, or lay idle "
                                      "for an hour; add the file again");
}

struct lh_error *store_add_file_piece(struct transaction *tx, struct arrival *arrival,
                                      int64_t position, struct lh_bytes piece, int64_t now_unix_ms)
{
    if (!arrival->number)
        LH_TRY(database_number(
            tx->database, "INSERT INTO symbol_file (origin, source) VALUES ($1, $2) RETURNING id",
            SQL_VALUES(sql_number(arrival->origin), sql_text(arrival->source)), &arrival->number));
    int64_t bytes;
    LH_TRY(store_measure_arrival(tx, arrival, &bytes));
    if (position != bytes)
        return lh_error_new(LH_USAGE, "the next piece starts at %" PRId64 ", not at %" PRId64,
                            bytes, position);
    bytes += (int64_t)piece.len;
    LH_TRY(lh_symbol_file_check_size(bytes));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(compression_pack(&arena, piece, COMPRESSION_USUAL, &body));
    struct sql_value number = sql_number(arrival->number);
    LH_TRY(database_run(tx->database, "INSERT INTO symbol_piece VALUES ($1, $2, $3)",
                        SQL_VALUES(number, sql_number(position), sql_blob(body))));
    return database_run(tx->database,
                        "UPDATE symbol_file SET bytes = $2, time_ms = $3 WHERE id = $1",
                        SQL_VALUES(number, sql_number(bytes), sql_number(now_unix_ms)));
}

struct lh_error *store_abandon_arrival(struct transaction *tx, const struct arrival *arrival)
{
    return database_run(tx->database,
                        "UPDATE symbol_file SET standing = " DROPPED " WHERE id = $1"
                        "  AND origin = $2 AND source = $3 AND standing = " ARRIVING,
                        SQL_VALUES(sql_number(arrival->number), sql_number(arrival->origin),
                                   sql_text(arrival->source)));
}

#define SELECT_FILES                                                                               \
    "SELECT id, build_id, name, form, bytes, grade, dwz_id, quality, limitation, origin, source,"  \
    "  time_ms, kept_until_ms FROM symbol_file WHERE standing = " WHOLE

static struct lh_error *list_files(struct transaction *tx, struct lh_arena *arena, const char *sql,
                                   const struct sql_value *values, stored_files *files)
{
    LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, sql, values);
    while (rows_next(&rows)) {
        struct stored_file stored = {rows_number(&rows), LH__SYMBOL_FILE__INIT};
        Lh__SymbolFile *file = &stored.shown;
        file->id = rows_text(&rows, arena);
        file->name = rows_text(&rows, arena);
        file->form = (Lh__SymbolFile__Form)rows_number(&rows);
        file->bytes = rows_number(&rows);
        file->grade = (uint32_t)rows_number(&rows);
        file->dwz_id = rows_text(&rows, arena);
        LH_PB_SET(file, quality, (Lh__NameQuality)rows_number(&rows));
        file->limitation = rows_text(&rows, arena);
        LH_PB_SET(file, origin, (Lh__SymbolFile__Origin)rows_number(&rows));
        file->source = rows_text(&rows, arena);
        ROWS_OPTIONAL(&rows, file, added_unix_ms);
        file->kept_until_unix_ms = rows_number(&rows);
        file->has_kept_until_unix_ms = file->kept_until_unix_ms > 0;
        LH_TRY_ALLOC(LH_PUSH(arena, files, stored));
    }
    return rows_finish(&rows);
}

static struct lh_error *list_files_of(struct transaction *tx, struct lh_arena *arena,
                                      const char *id, stored_files *files)
{
    return list_files(tx, arena, SELECT_FILES " AND build_id = $1", SQL_VALUES(sql_text(id)),
                      files);
}

struct lh_error *store_list_files(struct transaction *tx, struct lh_arena *arena,
                                  stored_files *files)
{
    return list_files(tx, arena, SELECT_FILES " ORDER BY time_ms DESC, id DESC", NULL, files);
}

struct lh_error *store_wants_file(struct transaction *tx, const Lh__SymbolFile *file,
                                  bool *is_wanted)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    stored_files kept = {0};
    LH_TRY(list_files_of(tx, &arena, file->id, &kept));
    *is_wanted = true;
    for (size_t i = 0; i < kept.count; i++)
        *is_wanted &= !lh_symbol_file_outdoes(&kept.items[i].shown, file);
    if (*is_wanted)
        return NULL;
    return database_run(tx->database,
                        "UPDATE symbol_file SET kept_until_ms = $2 WHERE build_id = $1"
                        "  AND standing = " WHOLE " AND kept_until_ms < $2",
                        SQL_VALUES(sql_text(file->id), sql_number(file->kept_until_unix_ms)));
}

/// A node's files are fetched by the naming job itself, which is about to use them. Any other may
/// land just after that job has chosen its files.
static struct lh_error *name_again(struct transaction *tx, const Lh__SymbolFile *file)
{
    return database_run(
        tx->database,
        "UPDATE module SET edition = edition + 1, retry_ms = 0, offers = offers + 1"
        "  WHERE module_id IN (SELECT build_id FROM symbol_file WHERE standing = " WHOLE
        "    AND (build_id = $1 OR dwz_id = $1))"
        "  AND EXISTS (SELECT 1 FROM location WHERE location.module = module.id"
        "    AND (body IS NOT NULL OR $2 = 1))",
        SQL_VALUES(sql_text(file->id), sql_number(file->origin != LH__SYMBOL_FILE__ORIGIN__NODE)));
}

struct lh_error *store_finish_arrival(struct transaction *tx, const struct arrival *arrival,
                                      const Lh__SymbolFile *file, bool *is_kept)
{
    int64_t bytes;
    LH_TRY(store_measure_arrival(tx, arrival, &bytes));
    if (bytes != file->bytes)
        return lh_error_new(LH_MALFORMED, "the file's pieces do not add up to its size");
    LH_TRY(store_wants_file(tx, file, is_kept));
    if (!*is_kept)
        return store_abandon_arrival(tx, arrival);
    // What was promised for the file that this one replaces holds for this one.
    int64_t kept_until_unix_ms = 0;
    LH_TRY(database_number(tx->database,
                           "SELECT max(kept_until_ms) FROM symbol_file WHERE build_id = $1"
                           "  AND standing = " WHOLE,
                           SQL_VALUES(sql_text(file->id)), &kept_until_unix_ms));
    LH_TRY(database_run(tx->database,
                        "UPDATE symbol_file SET standing = " DROPPED
                        "  WHERE build_id = $1 AND form = $2",
                        SQL_VALUES(sql_text(file->id), sql_number(file->form))));
    LH_TRY(database_run(
        tx->database,
        "UPDATE symbol_file SET standing = " WHOLE ", build_id = $2, name = $3, form = $4,"
        "  grade = $5, dwz_id = $6, quality = $7, limitation = $8, kept_until_ms = $9"
        "  WHERE id = $1",
        SQL_VALUES(sql_number(arrival->number), sql_text(file->id), sql_text(file->name),
                   sql_number(file->form), sql_number(file->grade), sql_text(file->dwz_id),
                   sql_number(file->quality), sql_text(file->limitation),
                   sql_number(LH_MAX(kept_until_unix_ms, file->kept_until_unix_ms)))));
    return name_again(tx, file);
}

static struct stored_file of_form(const stored_files *files, Lh__SymbolFile__Form form)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].shown.form == form)
            return files->items[i];
    return (struct stored_file){0};
}

struct lh_error *store_find_build_files(struct transaction *tx, struct lh_arena *arena,
                                        const char *id, struct build_files *files)
{
    stored_files own = {0}, shared = {0};
    LH_TRY(list_files_of(tx, arena, id, &own));
    *files = (struct build_files){.binary = of_form(&own, LH__SYMBOL_FILE__FORM__BINARY),
                                  .debug = of_form(&own, LH__SYMBOL_FILE__FORM__DEBUG)};
    if (files->debug.shown.grade < files->binary.shown.grade)
        files->debug = (struct stored_file){0};
    const Lh__SymbolFile *best = files->debug.number ? &files->debug.shown : &files->binary.shown;
    files->grade = best->grade;
    if (!best->dwz_id)
        return NULL;
    LH_TRY(list_files_of(tx, arena, best->dwz_id, &shared));
    files->dwz = of_form(&shared, LH__SYMBOL_FILE__FORM__DWZ);
    files->lacking_dwz_id = files->dwz.number ? NULL : best->dwz_id;
    return NULL;
}

/// Moves `*position` past it.
static struct lh_error *copy_piece(struct transaction *tx, int64_t number, int to_fd,
                                   int64_t *position)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, "SELECT body FROM symbol_piece WHERE file = $1 AND position = $2",
        SQL_VALUES(sql_number(number), sql_number(*position)));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes piece = {0};
    if (rows_next(&rows))
        LH_TRY(compression_unpack(&arena, rows_blob(&rows), &piece));
    else
        LH_TRY(rows_finish(&rows));
    if (!piece.len)
        return lh_error_new(LH_NOT_FOUND, "the store no longer has all of the file");
    *position += (int64_t)piece.len;
    return lh_write_all(to_fd, piece);
}

struct lh_error *store_copy_file(struct transaction *tx, int64_t number, int to_fd)
{
    int64_t bytes = INT64_MAX;
    LH_TRY(database_number(tx->database, "SELECT bytes FROM symbol_file WHERE id = $1",
                           SQL_VALUES(sql_number(number)), &bytes));
    // A piece at a time, as a result from PostgreSQL is held in memory whole.
    for (int64_t position = 0; position < bytes;)
        LH_TRY(copy_piece(tx, number, to_fd, &position));
    return NULL;
}

static const char select_needless[] =
    "SELECT id FROM symbol_file AS one WHERE standing = " DROPPED "  OR (standing = " ARRIVING
    " AND time_ms < $3)"
    "  OR (standing = " WHOLE " AND kept_until_ms < $1"
    "    AND NOT EXISTS (SELECT 1 FROM symbol_file AS other WHERE other.dwz_id = one.build_id"
    "      AND other.standing = " WHOLE ")"
    "    AND NOT EXISTS (SELECT 1 FROM module WHERE module_id = one.build_id"
    "      AND (live_ms >= $2 OR edition > named_edition"
    "        OR EXISTS (SELECT 1 FROM location INDEXED BY location_unnamed"
    "          WHERE location.module = module.id AND body IS NULL)))) LIMIT 1";

struct lh_error *store_collect_files(struct transaction *tx, int64_t now_unix_ms,
                                     int64_t idle_unix_ms, bool *has_more)
{
    int64_t number = 0;
    LH_TRY(database_number(tx->database, select_needless,
                           SQL_VALUES(sql_number(now_unix_ms), sql_number(idle_unix_ms),
                                      sql_number(now_unix_ms - ABANDONED_MS)),
                           &number));
    if (!(*has_more = number != 0))
        return NULL;
    const struct sql_value *file = SQL_VALUES(sql_number(number), sql_number(PIECES_AT_ONCE));
    LH_TRY(database_run(tx->database,
                        "UPDATE module SET is_fetched = 0 WHERE module_id IN (SELECT build_id"
                        "  FROM symbol_file WHERE id = $1 AND standing = " WHOLE ")",
                        file));
    LH_TRY(database_run(tx->database, "UPDATE symbol_file SET standing = " DROPPED " WHERE id = $1",
                        file));
    LH_TRY(database_run(tx->database,
                        "DELETE FROM symbol_piece WHERE file = $1 AND position IN"
                        "  (SELECT position FROM symbol_piece WHERE file = $1 LIMIT $2)",
                        file));
    return database_run(tx->database,
                        "DELETE FROM symbol_file WHERE id = $1"
                        "  AND NOT EXISTS (SELECT 1 FROM symbol_piece WHERE file = $1)",
                        file);
}
