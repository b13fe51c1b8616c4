#include "server/store/modules.h"

#include "base/file.h"
#include "base/text.h"
#include "server/store/compression.h"
#include "server/store/database.h"

/// Not an upsert: on PostgreSQL each would use up an id, and stacks keep those in 32 bits.
static struct lh_error *offer_module(struct transaction *tx, const Lh__Module *module, int64_t *id)
{
    const struct sql_value *values =
        SQL_VALUES(sql_text(module->id), sql_text(lh_base_name(module->path)));
    LH_TRY(transaction_lock_common(tx));
    LH_TRY(database_number(
        tx->database,
        "UPDATE module SET retry_ms = 0, offers = offers + 1 WHERE module_id = $1 RETURNING id",
        values, id));
    if (*id)
        return NULL;
    return database_number(tx->database,
                           "INSERT INTO module (module_id, name) VALUES ($1, $2) RETURNING id",
                           values, id);
}

struct lh_error *store_put_module(struct transaction *tx, const char *node,
                                  const Lh__Module *module, int64_t now_unix_ms, int64_t *id)
{
    *id = 0;
    LH_TRY(database_number(tx->database, "SELECT id FROM module WHERE module_id = $1 AND parts > 0",
                           SQL_VALUES(sql_text(module->id)), id));
    if (!*id)
        LH_TRY(offer_module(tx, module, id));
    return database_run(tx->database,
                        "INSERT INTO module_node VALUES ($1, $2, $3)"
                        "  ON CONFLICT (module, node) DO UPDATE SET reported_ms = $3",
                        SQL_VALUES(sql_number(*id), sql_text(node), sql_number(now_unix_ms)));
}

struct lh_error *store_offer_modules_again(struct transaction *tx, const char *node, bool *any)
{
    LH_TRY(transaction_lock_common(tx));
    LH_TRY(database_run(tx->database,
                        "UPDATE module SET retry_ms = 0, offers = offers + 1 WHERE parts = 0 AND"
                        "  EXISTS (SELECT 1 FROM module_node WHERE module = id AND node = $1)",
                        SQL_VALUES(sql_text(node))));
    return database_has_changed(tx->database, any);
}

#define SELECT_MODULES                                                                             \
    "SELECT id, module_id, name, parts, problem, failures, retry_ms, offers FROM module "

static struct lh_error *list_modules(struct transaction *tx, struct lh_arena *arena,
                                     const char *sql, stored_modules *list)
{
    LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, sql, NULL);
    while (rows_next(&rows)) {
        struct stored_module module = {.id = rows_number(&rows)};
        module.module_id = rows_text(&rows, arena);
        module.name = rows_text(&rows, arena);
        module.parts = (unsigned)rows_number(&rows);
        module.problem = rows_text(&rows, arena);
        module.failures = rows_number(&rows);
        module.retry_unix_ms = rows_number(&rows);
        module.offers = rows_number(&rows);
        LH_TRY_ALLOC(LH_PUSH(arena, list, module));
    }
    return rows_finish(&rows);
}

struct lh_error *store_list_unnamed_modules(struct transaction *tx, struct lh_arena *arena,
                                            stored_modules *list)
{
    return list_modules(tx, arena,
                        SELECT_MODULES "WHERE id IN (SELECT module FROM location"
                                       "  WHERE body IS NULL) ORDER BY failures, id",
                        list);
}

struct lh_error *store_list_troubled_modules(struct transaction *tx, struct lh_arena *arena,
                                             stored_modules *list)
{
    return list_modules(tx, arena, SELECT_MODULES "WHERE problem IS NOT NULL ORDER BY id DESC",
                        list);
}

struct lh_error *store_update_module(struct transaction *tx, const struct stored_module *module)
{
    return database_run(tx->database,
                        "UPDATE module SET parts = $2, problem = $3, failures = $4,"
                        "  retry_ms = CASE WHEN offers = $6 THEN $5 ELSE 0 END WHERE id = $1",
                        SQL_VALUES(sql_number(module->id), sql_number(module->parts),
                                   sql_text(module->problem), sql_number(module->failures),
                                   sql_number(module->retry_unix_ms), sql_number(module->offers)));
}

struct lh_error *store_list_module_nodes(struct transaction *tx, struct lh_arena *arena,
                                         int64_t module, node_names *nodes)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, "SELECT node FROM module_node WHERE module = $1 ORDER BY reported_ms DESC",
        SQL_VALUES(sql_number(module)));
    while (rows_next(&rows))
        LH_TRY_ALLOC(LH_PUSH(arena, nodes, rows_text(&rows, arena)));
    return rows_finish(&rows);
}

struct lh_error *store_list_unnamed_offsets(struct transaction *tx, struct lh_arena *arena,
                                            int64_t module, int64_t most, module_offsets *offsets)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, "SELECT address FROM location WHERE module = $1 AND body IS NULL LIMIT $2",
        SQL_VALUES(sql_number(module), sql_number(most)));
    while (rows_next(&rows))
        LH_TRY_ALLOC(LH_PUSH(arena, offsets, (uint64_t)rows_number(&rows)));
    return rows_finish(&rows);
}

struct lh_error *store_name_location(struct transaction *tx, int64_t module,
                                     const Lh__Location *location)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &location->base, &body));
    return database_run(tx->database,
                        "UPDATE location SET body = $3 WHERE module = $1 AND address = $2",
                        SQL_VALUES(sql_number(module), sql_bits(location->offset), sql_blob(body)));
}

struct lh_error *store_add_file_piece(struct transaction *tx, int64_t module, Lh__FilePart part,
                                      uint64_t position, struct lh_bytes piece)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(compression_pack(&arena, piece, COMPRESSION_USUAL, &body));
    const struct sql_value *values =
        SQL_VALUES(sql_number(module), sql_number(part), sql_bits(position), sql_blob(body));
    if (position == 0)
        LH_TRY(database_run(tx->database,
                            "DELETE FROM module_piece WHERE module = $1 AND part = $2", values));
    return database_run(tx->database, "INSERT INTO module_piece VALUES ($1, $2, $3, $4)", values);
}

/// The first from `*position` on, which it moves past that; -1 if there is none.
static struct lh_error *copy_piece(struct transaction *tx, int64_t module, Lh__FilePart part,
                                   int to_fd, int64_t *position)
{
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(tx->database,
                       "SELECT position, body FROM module_piece WHERE module = $1 AND part = $2"
                       "  AND position >= $3 ORDER BY position LIMIT 1",
                       SQL_VALUES(sql_number(module), sql_number(part), sql_number(*position)));
    *position = -1;
    if (!rows_next(&rows))
        return rows_finish(&rows);
    *position = rows_number(&rows) + 1;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes piece;
    LH_TRY(compression_unpack(&arena, rows_blob(&rows), &piece));
    return lh_write_all(to_fd, piece);
}

struct lh_error *store_copy_file(struct transaction *tx, int64_t module, Lh__FilePart part,
                                 int to_fd)
{
    // A piece at a time, as a result from PostgreSQL is held in memory whole.
    for (int64_t position = 0; position >= 0;)
        LH_TRY(copy_piece(tx, module, part, to_fd, &position));
    return NULL;
}
