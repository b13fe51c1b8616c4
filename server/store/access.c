#include "server/store/access.h"

#include "server/store/database.h"

struct lh_error *store_get_authority(struct transaction *tx, struct lh_arena *arena,
                                     struct lh_authority *authority)
{
    struct rows rows =
        database_query(tx->database,
                       "SELECT (SELECT value FROM setting WHERE name = 'ca_certificate'),"
                       "  (SELECT value FROM setting WHERE name = 'ca_key')",
                       NULL);
    if (rows_next(&rows)) {
        authority->certificate = rows_text(&rows, arena);
        authority->key = rows_text(&rows, arena);
    }
    return rows_finish(&rows);
}

struct lh_error *store_set_authority(struct transaction *tx, const struct lh_authority *authority)
{
    return database_run(tx->database,
                        "INSERT INTO setting VALUES ('ca_certificate', $1), ('ca_key', $2)",
                        SQL_VALUES(sql_text(authority->certificate), sql_text(authority->key)));
}

static struct sql_value digest_of(const struct stored_token *token)
{
    return sql_blob((struct lh_bytes){token->digest.sha256, sizeof token->digest.sha256});
}

struct lh_error *store_add_token(struct transaction *tx, const struct stored_token *token)
{
    return database_run(tx->database, "INSERT INTO token VALUES ($1, $2, $3, $4, $5)",
                        SQL_VALUES(digest_of(token), sql_text(lh_role_name(token->role)),
                                   sql_text(token->name), sql_number(token->expires_unix_ms),
                                   sql_number_if(token->is_counted, token->uses_left)));
}

struct lh_error *store_find_token(struct transaction *tx, struct lh_arena *arena,
                                  struct stored_token *token)
{
    token->role = LH_ROLE_NONE;
    struct rows rows = database_query(
        tx->database, "SELECT role, name, expires_ms, uses_left FROM token WHERE digest = $1",
        SQL_VALUES(digest_of(token)));
    if (rows_next(&rows)) {
        const char *role = rows_text(&rows, arena);
        token->role = role ? lh_role_of_name(role) : LH_ROLE_NONE;
        token->name = rows_text(&rows, arena);
        token->expires_unix_ms = rows_number(&rows);
        token->is_counted = rows_has_value(&rows);
        token->uses_left = rows_number(&rows);
    }
    return rows_finish(&rows);
}

struct lh_error *store_use_token(struct transaction *tx, const struct stored_token *token)
{
    return database_run(tx->database,
                        "UPDATE token SET uses_left = uses_left - 1 WHERE digest = $1",
                        SQL_VALUES(digest_of(token)));
}

struct lh_error *store_forget_tokens(struct transaction *tx, int64_t expired_before_unix_ms)
{
    return database_run(tx->database, "DELETE FROM token WHERE expires_ms < $1",
                        SQL_VALUES(sql_number(expired_before_unix_ms)));
}
