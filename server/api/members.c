#include "server/api/members.h"

#include "base/log.h"
#include "server/store/access.h"
#include "server/store/members.h"

static const enum lh_role member_roles[] = {LH_ROLE_OPERATOR, LH_ROLE_VIEWER, LH_ROLE_AGENT};

static struct lh_error *check_role(const char *role)
{
    if (!role || lh_role_of_name(role) > LH_ROLE_SERVER)
        return NULL;
    return lh_error_new(LH_USAGE, "a role is agent, viewer or operator");
}

struct lh_error *members_check_standing(struct transaction *tx, const struct lh_identity *holder,
                                        int64_t joined_unix_ms)
{
    struct stored_member member = {.who = *holder};
    LH_TRY(store_find_member(tx, &member));
    return joined_unix_ms <= member.void_until_unix_ms ? revocation_error(holder) : NULL;
}

struct lh_error *answer_access_list(const struct asking *asking, const Lh__AccessListQuery *query,
                                    Lh__AccessListReply **reply)
{
    LH_TRY(check_role(query->role));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__access_list_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    return store_list_members(&tx, asking->arena, query, lh_now_unix_ms(), *reply);
}

/// A person's name covers both of a person's roles.
static struct lh_error *find_named(struct transaction *tx, struct lh_arena *arena,
                                   const Lh__AccessRevokeQuery *query, stored_members *found)
{
    for (size_t i = 0; i < LH_COUNT(member_roles); i++) {
        struct stored_member member = {.who.role = member_roles[i]};
        snprintf(member.who.name, sizeof member.who.name, "%s", query->name);
        if (!query->role || lh_role_of_name(query->role) == member.who.role)
            LH_TRY(store_find_member(tx, &member));
        if (member.joined_unix_ms)
            LH_TRY_ALLOC(LH_PUSH(arena, found, member));
    }
    if (!found->count)
        return lh_error_new(LH_NOT_FOUND,
                            "no %s named %s has joined; 'leakhound access list' shows who has",
                            query->role ? query->role : "node or person", query->name);
    if (found->count > 1 && found->items[found->count - 1].who.role == LH_ROLE_AGENT)
        return lh_error_new(LH_USAGE, "both a node and a person are named %s; give --role",
                            query->name);
    return NULL;
}

static struct lh_error *revoke_member(const struct asking *asking, struct transaction *tx,
                                      struct stored_member *member, Lh__AccessRevokeReply *reply)
{
    int64_t now_unix_ms = lh_now_unix_ms();
    // Not by the clock alone: another server's may have been ahead of ours.
    int64_t latest_unix_ms = LH_MAX(member->joined_unix_ms, member->void_until_unix_ms);
    member->void_until_unix_ms = LH_MAX(now_unix_ms, latest_unix_ms);
    LH_TRY(store_revoke_member(tx, member, asking->caller->name));
    Lh__AccessListQuery own = LH__ACCESS_LIST_QUERY__INIT;
    own.name = member->who.name;
    own.role = (char *)lh_role_name(member->who.role);
    Lh__AccessListReply listed = LH__ACCESS_LIST_REPLY__INIT;
    LH_TRY(store_list_members(tx, asking->arena, &own, now_unix_ms, &listed));
    LH_TRY_ALLOC(listed.n_members && LH_PB_ADD(asking->arena, reply, members, listed.members[0]));
    LH_TRY(store_revoke_tokens_for(tx, &member->who, now_unix_ms));
    if (member->who.role != LH_ROLE_OPERATOR)
        return NULL;
    if (strcmp(own.name, FIRST_OPERATOR) == 0)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, notes,
                               "Each server now writes new credentials for %s to operator/ in its "
                               "state folder; copies of the old ones no longer work.",
                               FIRST_OPERATOR));
    return store_revoke_tokens_of(tx, own.name, now_unix_ms, &reply->tokens_revoked);
}

/// A token may await a person in the role that they have not joined with yet.
static struct lh_error *revoke_tokens_of_other_role(struct transaction *tx, struct lh_identity who)
{
    if (who.role == LH_ROLE_AGENT)
        return NULL;
    who.role = who.role == LH_ROLE_VIEWER ? LH_ROLE_OPERATOR : LH_ROLE_VIEWER;
    return store_revoke_tokens_for(tx, &who, lh_now_unix_ms());
}

/// As if it had just joined: its certificates end no later than one issued now.
static struct lh_error *list_if_unknown(const struct asking *asking, struct transaction *tx,
                                        const Lh__AccessRevokeQuery *query)
{
    if (!query->role)
        return lh_error_new(LH_USAGE, "--unlisted needs --role");
    struct stored_member member = {.who.role = lh_role_of_name(query->role)};
    snprintf(member.who.name, sizeof member.who.name, "%s", query->name);
    LH_TRY(store_find_member(tx, &member));
    int64_t now_unix_ms = lh_now_unix_ms(), life_ms = asking->api->authority.lifetime_ms;
    struct lh_term term = {.joined_unix_ms = now_unix_ms,
                           .issued_unix_ms = now_unix_ms,
                           .expires_unix_ms =
                               now_unix_ms + (life_ms ? life_ms : LH_USUAL_LIFETIME_MS)};
    return member.joined_unix_ms ? NULL : store_put_member(tx, &member.who, term);
}

struct lh_error *answer_access_revoke(const struct asking *asking,
                                      const Lh__AccessRevokeQuery *query,
                                      Lh__AccessRevokeReply **reply)
{
    LH_TRY(lh_name_check(query->name));
    LH_TRY(check_role(query->role));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__access_revoke_reply__descriptor));
    stored_members found = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(members_check_standing(&tx, asking->caller, asking->joined_unix_ms));
    if (query->unlisted)
        LH_TRY(list_if_unknown(asking, &tx, query));
    LH_TRY(find_named(&tx, asking->arena, query, &found));
    for (size_t i = 0; i < found.count; i++)
        LH_TRY(revoke_member(asking, &tx, &found.items[i], *reply));
    if (!query->role)
        LH_TRY(revoke_tokens_of_other_role(&tx, found.items[0].who));
    LH_TRY(transaction_commit(&tx));
    lh_log(LH_LOG_INFO, "%s revoked the access of %s", asking->caller->name, query->name);
    for (size_t i = 0; i < found.count; i++)
        LH_TRY(revocations_add(asking->api->revocations, &found.items[i].who,
                               found.items[i].void_until_unix_ms));
    return NULL;
}
