#include "server/store/last_why.h"

#include <stdlib.h>

#include "server/store/database/database.h"
#include "server/store/messages.h"

struct lh_error *store_put_last_why(struct transaction *tx, const char *id,
                                    const Lh__WhyLastReply *last)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &last->base, &body));
    LH_TRY(database_run(tx->database,
                        "INSERT INTO last_why (finding, time_ms, body) VALUES ($1, $2, $3)"
                        "  ON CONFLICT (finding) DO UPDATE SET time_ms = $2, body = $3",
                        SQL_VALUES(sql_number(strtoll(id, NULL, 16)),
                                   sql_number(last->time_unix_ms), sql_blob(body))));
    return database_run(tx->database,
                        "DELETE FROM last_why WHERE finding NOT IN"
                        "  (SELECT finding FROM last_why ORDER BY time_ms DESC LIMIT $1)",
                        SQL_VALUES(sql_number(STORE_MOST_WHYS)));
}

struct lh_error *store_get_last_why(struct transaction *tx, struct lh_arena *arena, const char *id,
                                    Lh__WhyLastReply **last)
{
    LH_TRY(store_read_message(tx, arena, "SELECT body FROM last_why WHERE finding = $1",
                              SQL_VALUES(sql_number(strtoll(id, NULL, 16))),
                              &lh__why_last_reply__descriptor, last));
    LH_TRY_ALLOC(*last || (*last = lh_pb_new(arena, &lh__why_last_reply__descriptor)));
    return NULL;
}
