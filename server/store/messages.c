#include "server/store/messages.h"

#include "base/vector.h"

typedef LH_VECTOR(void *) any_messages;

struct lh_error *store_read_messages(struct transaction *tx, struct lh_arena *arena,
                                     const char *sql, const struct sql_value *values,
                                     const ProtobufCMessageDescriptor *type, void *list)
{
    any_messages found;
    memcpy(&found, list, sizeof found);
    LH_AUTO(rows_deinit) struct rows rows = database_query(tx->database, sql, values);
    while (rows_next(&rows)) {
        void *message;
        LH_TRY(lh_pb_unpack(arena, type, rows_blob(&rows), (void *)&message));
        LH_TRY_ALLOC(LH_PUSH(arena, &found, message));
    }
    memcpy(list, &found, sizeof found);
    return rows_finish(&rows);
}

struct lh_error *store_read_message(struct transaction *tx, struct lh_arena *arena, const char *sql,
                                    const struct sql_value *values,
                                    const ProtobufCMessageDescriptor *type, void *message)
{
    any_messages found = {0};
    LH_TRY(store_read_messages(tx, arena, sql, values, type, &found));
    void *first = found.count ? found.items[0] : NULL;
    memcpy(message, (void *)&first, sizeof first);
    return NULL;
}
