#include "server/store/members.h"

#include <stdio.h>

#include "server/store/database/database.h"

#define KEY_OF(who) sql_text(lh_role_name((who)->role)), sql_text((who)->name)

struct lh_error *store_find_member(struct transaction *tx, struct stored_member *member)
{
    struct rows rows = database_query(
        tx->database, "SELECT joined_ms, void_until_ms FROM member WHERE role = $1 AND name = $2",
        SQL_VALUES(KEY_OF(&member->who)));
    bool exists = rows_next(&rows);
    member->joined_unix_ms = exists ? rows_number(&rows) : 0;
    member->void_until_unix_ms = exists ? rows_number(&rows) : 0;
    return rows_finish(&rows);
}

struct lh_error *store_put_member(struct transaction *tx, const struct lh_identity *who,
                                  struct lh_term term)
{
    return database_run(
        tx->database,
        "INSERT INTO member (role, name, joined_ms, issued_ms, expires_ms)"
        "  VALUES ($1, $2, $3, $4, $5) ON CONFLICT (role, name) DO UPDATE"
        "  SET issued_ms = excluded.issued_ms, expires_ms = excluded.expires_ms,"
        "  joined_ms = CASE WHEN excluded.joined_ms > member.joined_ms THEN excluded.joined_ms"
        "    ELSE member.joined_ms END",
        SQL_VALUES(KEY_OF(who), sql_number(term.joined_unix_ms), sql_number(term.issued_unix_ms),
                   sql_number(term.expires_unix_ms)));
}

struct lh_error *store_put_bearer(struct transaction *tx, const struct lh_identity *who,
                                  struct lh_term term)
{
    struct stored_member member = {.who = *who};
    LH_TRY(store_find_member(tx, &member));
    if (!member.joined_unix_ms || member_is_revoked(&member))
        return store_put_member(tx, who, term);
    return database_run(
        tx->database,
        "UPDATE member SET expires_ms = $3 WHERE role = $1 AND name = $2 AND expires_ms < $3",
        SQL_VALUES(KEY_OF(who), sql_number(term.expires_unix_ms)));
}

struct lh_error *store_revoke_member(struct transaction *tx, const struct stored_member *member,
                                     const char *by)
{
    return database_run(
        tx->database,
        "UPDATE member SET void_until_ms = $3, revoked_by = $4,"
        "  revision = (SELECT max(revision) + 1 FROM member) WHERE role = $1 AND name = $2",
        SQL_VALUES(KEY_OF(&member->who), sql_number(member->void_until_unix_ms), sql_text(by)));
}

struct lh_error *store_list_revocations(struct transaction *tx, struct lh_arena *arena,
                                        int64_t *revision, stored_members *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database,
                                      "SELECT role, name, void_until_ms, revision FROM member"
                                      "  WHERE revision > $1 ORDER BY revision",
                                      SQL_VALUES(sql_number(*revision)));
    while (rows_next(&rows)) {
        const char *role = rows_text(&rows, arena), *name = rows_text(&rows, arena);
        LH_TRY_ALLOC(role && name);
        struct stored_member member = {.who.role = lh_role_of_name(role),
                                       .void_until_unix_ms = rows_number(&rows)};
        snprintf(member.who.name, sizeof member.who.name, "%s", name);
        LH_TRY_ALLOC(LH_PUSH(arena, list, member));
        *revision = rows_number(&rows);
    }
    return rows_finish(&rows);
}

static void read_member(struct rows *rows, struct lh_arena *arena, int64_t now_unix_ms,
                        Lh__Member *member)
{
    member->name = rows_text(rows, arena);
    member->role = rows_text(rows, arena);
    member->joined_unix_ms = rows_number(rows);
    int64_t issued_unix_ms = rows_number(rows);
    if (issued_unix_ms > member->joined_unix_ms)
        LH_PB_SET(member, renewed_unix_ms, issued_unix_ms);
    member->expires_unix_ms = rows_number(rows);
    int64_t void_until_unix_ms = rows_number(rows);
    if (member->joined_unix_ms <= void_until_unix_ms) {
        member->state = LH__MEMBER__STATE__REVOKED;
        LH_PB_SET(member, revoked_unix_ms, void_until_unix_ms);
        member->revoked_by = rows_text(rows, arena);
    } else if (now_unix_ms >= member->expires_unix_ms) {
        member->state = LH__MEMBER__STATE__EXPIRED;
    }
}

struct lh_error *store_list_members(struct transaction *tx, struct lh_arena *arena,
                                    const Lh__AccessListQuery *query, int64_t now_unix_ms,
                                    Lh__AccessListReply *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT name, role, joined_ms, issued_ms, expires_ms, void_until_ms, revoked_by FROM member"
        "  WHERE role = coalesce($1, role) AND name = coalesce($2, name)"
        "  ORDER BY role = 'agent', role, name",
        SQL_VALUES(sql_text(query->role), sql_text(query->name)));
    for (; rows_next(&rows); list->members_total++) {
        list->truncated = query->limit && list->n_members == query->limit;
        if (list->truncated)
            continue;
        Lh__Member *member = lh_pb_new(arena, &lh__member__descriptor);
        LH_TRY_ALLOC(member && LH_PB_ADD(arena, list, members, member));
        read_member(&rows, arena, now_unix_ms, member);
    }
    return rows_finish(&rows);
}
