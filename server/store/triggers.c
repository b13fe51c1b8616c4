#include "server/store/triggers.h"

#include "server/store/database/database.h"
#include "server/store/labels.h"
#include "server/store/messages.h"

struct lh_error *store_add_trigger(struct transaction *tx, const Lh__Trigger *trigger, bool *is_new)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &trigger->base, &body));
    LH_TRY(
        database_run(tx->database,
                     "INSERT INTO trigger_rule (id, name, body) VALUES ($1, $2, $3)"
                     "  ON CONFLICT (name) DO NOTHING",
                     SQL_VALUES(sql_bits(trigger->id), sql_text(trigger->name), sql_blob(body))));
    return database_has_changed(tx->database, is_new);
}

struct lh_error *store_remove_trigger(struct transaction *tx, uint64_t id)
{
    LH_TRY(database_run(tx->database, "DELETE FROM trigger_firing WHERE rule = $1",
                        SQL_VALUES(sql_bits(id))));
    return database_run(tx->database, "DELETE FROM trigger_rule WHERE id = $1",
                        SQL_VALUES(sql_bits(id)));
}

struct lh_error *store_list_triggers(struct transaction *tx, struct lh_arena *arena,
                                     stored_triggers *list)
{
    return store_read_messages(tx, arena, "SELECT body FROM trigger_rule ORDER BY name", NULL,
                               &lh__trigger__descriptor, list);
}

struct lh_error *store_put_holding(struct transaction *tx, const char *node,
                                   const Lh__TriggerHolding *holding)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &holding->base, &body));
    return database_run(tx->database,
                        "INSERT INTO trigger_holder (node, body) VALUES ($1, $2)"
                        "  ON CONFLICT (node) DO UPDATE SET body = $2",
                        SQL_VALUES(sql_text(node), sql_blob(body)));
}

struct lh_error *store_list_holders(struct transaction *tx, struct lh_arena *arena,
                                    trigger_holders *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database,
                                      "SELECT name, labels, body FROM node"
                                      "  LEFT JOIN trigger_holder ON trigger_holder.node = name"
                                      "  WHERE is_imported = 0 ORDER BY name",
                                      NULL);
    while (rows_next(&rows)) {
        struct trigger_holder holder = {.node = rows_text(&rows, arena)};
        LH_TRY(labels_split(arena, rows_blob(&rows), &holder.labels, &holder.label_count));
        if (rows_has_value(&rows))
            LH_TRY(lh_pb_unpack(arena, &lh__trigger_holding__descriptor, rows_blob(&rows),
                                &holder.holding));
        LH_TRY_ALLOC(holder.node && LH_PUSH(arena, list, holder));
    }
    return rows_finish(&rows);
}
