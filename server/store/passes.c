#include "server/store/passes.h"

#include <stdio.h>

#include "server/store/database/database.h"

static struct sql_value key_of(const struct stored_pass *pass)
{
    return sql_blob((struct lh_bytes){pass->digest.sha256, sizeof pass->digest.sha256});
}

struct lh_error *store_add_pass(struct transaction *tx, const struct stored_pass *pass,
                                int64_t now_unix_ms)
{
    LH_TRY(database_run(tx->database,
                        "DELETE FROM pass WHERE expires_ms < $1 OR (name = $2 AND is_session = $3"
                        "  AND digest NOT IN (SELECT digest FROM pass WHERE name = $2"
                        "    AND is_session = $3 ORDER BY expires_ms DESC LIMIT $4))",
                        SQL_VALUES(sql_number(now_unix_ms), sql_text(pass->holder.name),
                                   sql_number(pass->is_session),
                                   sql_number(MOST_PASSES_OF_A_KIND - 1))));
    return database_run(tx->database, "INSERT INTO pass VALUES ($1, $2, $3, $4, $5, $6)",
                        SQL_VALUES(key_of(pass), sql_text(lh_role_name(pass->holder.role)),
                                   sql_text(pass->holder.name), sql_number(pass->joined_unix_ms),
                                   sql_number(pass->expires_unix_ms),
                                   sql_number(pass->is_session)));
}

struct lh_error *store_find_pass(struct transaction *tx, struct stored_pass *pass)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    pass->holder.role = LH_ROLE_NONE;
    struct rows rows = database_query(
        tx->database,
        "SELECT role, name, joined_ms, expires_ms, is_session FROM pass WHERE digest = $1",
        SQL_VALUES(key_of(pass)));
    if (rows_next(&rows)) {
        const char *role = rows_text(&rows, &arena), *name = rows_text(&rows, &arena);
        if (role && name) {
            pass->holder.role = lh_role_of_name(role);
            snprintf(pass->holder.name, sizeof pass->holder.name, "%s", name);
        }
        pass->joined_unix_ms = rows_number(&rows);
        pass->expires_unix_ms = rows_number(&rows);
        pass->is_session = rows_number(&rows);
    }
    return rows_finish(&rows);
}

struct lh_error *store_remove_pass(struct transaction *tx, const struct stored_pass *pass)
{
    return database_run(tx->database, "DELETE FROM pass WHERE digest = $1",
                        SQL_VALUES(key_of(pass)));
}
