#include "server/store/access.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/store/database/database.h"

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

struct lh_error *store_get_fleet(struct transaction *tx, uint64_t *fleet)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct rows rows =
        database_query(tx->database, "SELECT value FROM setting WHERE name = 'fleet'", NULL);
    const char *text = rows_next(&rows) ? rows_text(&rows, &arena) : NULL;
    *fleet = text ? strtoull(text, NULL, 16) : 0;
    return rows_finish(&rows);
}

struct lh_error *store_set_fleet(struct transaction *tx, uint64_t fleet)
{
    char text[2 * sizeof fleet + 1];
    snprintf(text, sizeof text, "%" PRIx64, fleet);
    return database_run(tx->database, "INSERT INTO setting VALUES ('fleet', $1)",
                        SQL_VALUES(sql_text(text)));
}

static struct sql_value digest_of(const struct stored_token *token)
{
    return sql_blob((struct lh_bytes){token->digest.sha256, sizeof token->digest.sha256});
}

struct lh_error *store_add_token(struct transaction *tx, const char *id,
                                 const struct stored_token *token)
{
    return database_run(tx->database,
                        "INSERT INTO token VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, 0, $9)",
                        SQL_VALUES(digest_of(token), sql_text(lh_role_name(token->role)),
                                   sql_text(token->name), sql_number(token->expires_unix_ms),
                                   sql_number_if(token->is_counted, token->uses_left), sql_text(id),
                                   sql_text(token->created_by), sql_number(token->created_unix_ms),
                                   sql_number(token->is_api)));
}

struct lh_error *store_find_token(struct transaction *tx, struct lh_arena *arena,
                                  struct stored_token *token)
{
    token->role = LH_ROLE_NONE;
    struct rows rows = database_query(
        tx->database,
        "SELECT role, name, expires_ms, uses_left, created_by, created_ms, is_revoked, is_api"
        "  FROM token WHERE digest = $1",
        SQL_VALUES(digest_of(token)));
    if (rows_next(&rows)) {
        const char *role = rows_text(&rows, arena);
        token->role = role ? lh_role_of_name(role) : LH_ROLE_NONE;
        token->name = rows_text(&rows, arena);
        token->expires_unix_ms = rows_number(&rows);
        token->is_counted = rows_has_value(&rows);
        token->uses_left = rows_number(&rows);
        token->created_by = rows_text(&rows, arena);
        token->created_unix_ms = rows_number(&rows);
        token->is_revoked = rows_number(&rows);
        token->is_api = rows_number(&rows);
    }
    return rows_finish(&rows);
}

struct lh_error *store_use_token(struct transaction *tx, const struct stored_token *token)
{
    LH_TRY(database_run(tx->database,
                        "UPDATE token SET uses_left = uses_left - 1, uses = uses + 1"
                        "  WHERE digest = $1 AND coalesce(uses_left, 1) > 0",
                        SQL_VALUES(digest_of(token))));
    bool has_changed;
    LH_TRY(database_has_changed(tx->database, &has_changed));
    return has_changed ? NULL : lh_error_new(LH_DENIED, "the token is used up");
}

struct lh_error *store_forget_tokens(struct transaction *tx, int64_t expired_before_unix_ms)
{
    return database_run(tx->database, "DELETE FROM token WHERE expires_ms < $1",
                        SQL_VALUES(sql_number(expired_before_unix_ms)));
}

static Lh__TokenInfo__State state_of(const Lh__TokenInfo *token, bool is_revoked,
                                     int64_t now_unix_ms)
{
    if (is_revoked)
        return LH__TOKEN_INFO__STATE__REVOKED;
    if (token->has_uses_left && token->uses_left <= 0)
        return LH__TOKEN_INFO__STATE__USED_UP;
    return now_unix_ms > token->expires_unix_ms ? LH__TOKEN_INFO__STATE__EXPIRED
                                                : LH__TOKEN_INFO__STATE__ACTIVE;
}

struct lh_error *store_list_tokens(struct transaction *tx, struct lh_arena *arena, const char *id,
                                   int64_t now_unix_ms, Lh__TokenListReply *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT id, role, name, created_by, created_ms, expires_ms, uses, uses_left, is_revoked,"
        "  is_api FROM token WHERE id = coalesce($1, id) ORDER BY created_ms DESC",
        SQL_VALUES(sql_text(id)));
    while (rows_next(&rows)) {
        Lh__TokenInfo *token = lh_pb_new(arena, &lh__token_info__descriptor);
        LH_TRY_ALLOC(token && LH_PB_ADD(arena, list, tokens, token));
        token->id = rows_text(&rows, arena);
        token->role = rows_text(&rows, arena);
        token->name = rows_text(&rows, arena);
        token->created_by = rows_text(&rows, arena);
        token->created_unix_ms = rows_number(&rows);
        token->expires_unix_ms = rows_number(&rows);
        token->uses = rows_number(&rows);
        ROWS_OPTIONAL(&rows, token, uses_left);
        token->state = state_of(token, rows_number(&rows), now_unix_ms);
        token->api = rows_number(&rows) != 0;
    }
    return rows_finish(&rows);
}

struct lh_error *store_revoke_token(struct transaction *tx, const char *id)
{
    return database_run(tx->database, "UPDATE token SET is_revoked = 1 WHERE id = $1",
                        SQL_VALUES(sql_text(id)));
}

struct lh_error *store_revoke_tokens_of(struct transaction *tx, const char *creator,
                                        int64_t now_unix_ms, int64_t *count)
{
    LH_TRY(database_run(tx->database,
                        "UPDATE token SET is_revoked = 1 WHERE created_by = $1 AND is_revoked = 0"
                        "  AND expires_ms >= $2 AND coalesce(uses_left, 1) > 0",
                        SQL_VALUES(sql_text(creator), sql_number(now_unix_ms))));
    return database_changes(tx->database, count);
}

struct lh_error *store_revoke_tokens_for(struct transaction *tx, const struct lh_identity *who,
                                         int64_t now_unix_ms)
{
    return database_run(tx->database,
                        "UPDATE token SET is_revoked = 1 WHERE role = $1 AND name = $2"
                        "  AND expires_ms >= $3 AND coalesce(uses_left, 1) > 0",
                        SQL_VALUES(sql_text(lh_role_name(who->role)), sql_text(who->name),
                                   sql_number(now_unix_ms)));
}
