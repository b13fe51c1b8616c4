#include "server/store/modules.h"

#include "base/text.h"
#include "server/store/database/database.h"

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
    LH_TRY(database_number(tx->database,
                           "SELECT id FROM module WHERE module_id = $1 AND is_fetched = 1",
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
                        "UPDATE module SET retry_ms = 0, offers = offers + 1 WHERE is_fetched = 0"
                        "  AND EXISTS (SELECT 1 FROM module_node WHERE module = id AND node = $1)",
                        SQL_VALUES(sql_text(node))));
    return database_has_changed(tx->database, any);
}

#define SELECT_MODULES                                                                             \
    "SELECT id, module_id, name, is_fetched, problem, failures, retry_ms, offers, quality,"        \
    "  edition, named_edition, search_ms, searches, search_outcome FROM module "

static struct lh_error *list_modules(struct transaction *tx, struct lh_arena *arena,
                                     const char *sql, const struct sql_value *values,
                                     stored_modules *list)
{
    LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, sql, values);
    while (rows_next(&rows)) {
        struct stored_module module = {.id = rows_number(&rows)};
        module.module_id = rows_text(&rows, arena);
        module.name = rows_text(&rows, arena);
        module.is_fetched = rows_number(&rows);
        module.problem = rows_text(&rows, arena);
        module.failures = rows_number(&rows);
        module.retry_unix_ms = rows_number(&rows);
        module.offers = rows_number(&rows);
        module.quality = (Lh__NameQuality)rows_number(&rows);
        module.edition = rows_number(&rows);
        module.named_edition = rows_number(&rows);
        module.search.due_unix_ms = rows_number(&rows);
        module.search.tries = rows_number(&rows);
        module.search.outcome = rows_text(&rows, arena);
        LH_TRY_ALLOC(LH_PUSH(arena, list, module));
    }
    return rows_finish(&rows);
}

struct lh_error *store_list_modules(struct transaction *tx, struct lh_arena *arena,
                                    stored_modules *list)
{
    return list_modules(tx, arena, SELECT_MODULES, NULL, list);
}

struct lh_error *store_list_outdated_modules(struct transaction *tx, struct lh_arena *arena,
                                             stored_modules *list)
{
    return list_modules(tx, arena, SELECT_MODULES "WHERE edition > named_edition", NULL, list);
}

struct lh_error *store_list_unnamed_modules(struct transaction *tx, struct lh_arena *arena,
                                            stored_modules *list)
{
    return list_modules(tx, arena,
                        SELECT_MODULES "WHERE edition > named_edition OR id IN (SELECT module"
                                       "  FROM location WHERE body IS NULL) ORDER BY failures, id",
                        NULL, list);
}

struct lh_error *store_list_troubled_modules(struct transaction *tx, struct lh_arena *arena,
                                             stored_modules *list)
{
    return list_modules(tx, arena, SELECT_MODULES "WHERE problem IS NOT NULL ORDER BY id DESC",
                        NULL, list);
}

struct lh_error *store_update_module(struct transaction *tx, const struct stored_module *module)
{
    return database_run(tx->database,
                        "UPDATE module SET is_fetched = $2, problem = $3, failures = $4,"
                        "  retry_ms = CASE WHEN offers = $6 THEN $5 ELSE 0 END, quality = $7,"
                        "  named_edition = $8 WHERE id = $1",
                        SQL_VALUES(sql_number(module->id), sql_number(module->is_fetched),
                                   sql_text(module->problem), sql_number(module->failures),
                                   sql_number(module->retry_unix_ms), sql_number(module->offers),
                                   sql_number(module->quality), sql_number(module->named_edition)));
}

struct lh_error *store_list_modules_to_search_for(struct transaction *tx, struct lh_arena *arena,
                                                  int64_t now_unix_ms, stored_modules *list)
{
    return list_modules(tx, arena,
                        SELECT_MODULES "WHERE search_ms <= $1 AND quality < $2"
                                       "  AND (quality > 0 OR problem IS NOT NULL)"
                                       "  ORDER BY searches, random()",
                        SQL_VALUES(sql_number(now_unix_ms), sql_number(LH__NAME_QUALITY__INLINES)),
                        list);
}

struct lh_error *store_update_module_search(struct transaction *tx,
                                            const struct stored_module *module)
{
    return database_run(
        tx->database,
        "UPDATE module SET search_ms = $2, searches = $3, search_outcome = $4 WHERE id = $1",
        SQL_VALUES(sql_number(module->id), sql_number(module->search.due_unix_ms),
                   sql_number(module->search.tries), sql_text(module->search.outcome)));
}

struct lh_error *store_restart_module_searches(struct transaction *tx)
{
    return database_run(tx->database, "UPDATE module SET search_ms = 0 WHERE search_ms > 0", NULL);
}

struct lh_error *store_count_renamings(struct transaction *tx, int64_t *count)
{
    return database_number(tx->database,
                           "SELECT CAST(coalesce(sum(named_edition), 0) AS BIGINT) FROM module",
                           NULL, count);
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

#define SELECT_ADDRESSES(which)                                                                    \
    "SELECT address, body FROM location" which " module = $1 AND address >= $2"                    \
    "  ORDER BY address LIMIT $3"

struct lh_error *store_list_addresses(struct transaction *tx, struct lh_arena *arena,
                                      struct address_page *page)
{
    *page = (struct address_page){.module = page->module,
                                  .most = page->most,
                                  .with_named = page->with_named,
                                  .next = page->next};
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        page->with_named ? SELECT_ADDRESSES(" WHERE")
                         : SELECT_ADDRESSES(" INDEXED BY location_unnamed WHERE body IS NULL AND"),
        SQL_VALUES(sql_number(page->module), sql_number(page->next), sql_number(page->most)));
    while (rows_next(&rows)) {
        int64_t address = rows_number(&rows);
        const Lh__Location *known = NULL;
        if (rows_has_value(&rows))
            LH_TRY(lh_pb_unpack(arena, &lh__location__descriptor, rows_blob(&rows), &known));
        LH_TRY_ALLOC(LH_PUSH(arena, &page->offsets, (uint64_t)address) &&
                     LH_PUSH(arena, &page->known, known));
        page->next = address + (address < INT64_MAX);
    }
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
