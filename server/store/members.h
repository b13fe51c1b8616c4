// The nodes and people that were given certificates, each a name in a role, and their revocations.
#pragma once

#include "proto/certificate.h"
#include "proto/pb.h"
#include "server/store/store.h"

struct stored_member {
    struct lh_identity who;
    int64_t joined_unix_ms;     // 0 if there is no such member
    int64_t void_until_unix_ms; // certificates that stem from joining by then are revoked; or 0
};

/// And it has not joined again since.
static inline bool member_is_revoked(const struct stored_member *member)
{
    return member->void_until_unix_ms && member->joined_unix_ms <= member->void_until_unix_ms;
}

/// By `member->who`.
LH_MUST_USE struct lh_error *store_find_member(struct transaction *tx,
                                               struct stored_member *member);

/// Notes a certificate just issued, and adds its holder if need be.
LH_MUST_USE struct lh_error *store_put_member(struct transaction *tx, const struct lh_identity *who,
                                              struct lh_term term);

/// Notes an API token just made, so that its name can be listed and revoked as others can. Of one
/// who is in already, it can only put off the end.
LH_MUST_USE struct lh_error *store_put_bearer(struct transaction *tx, const struct lh_identity *who,
                                              struct lh_term term);

/// Saves `member->void_until_unix_ms`, as a revocation later than all before.
LH_MUST_USE struct lh_error *
store_revoke_member(struct transaction *tx, const struct stored_member *member, const char *by);

typedef LH_VECTOR(struct stored_member) stored_members;

/// Those made since `*revision`, which it moves on. It costs one seek if there are none.
LH_MUST_USE struct lh_error *store_list_revocations(struct transaction *tx, struct lh_arena *arena,
                                                    int64_t *revision, stored_members *list);

LH_MUST_USE struct lh_error *store_list_members(struct transaction *tx, struct lh_arena *arena,
                                                const Lh__AccessListQuery *query,
                                                int64_t now_unix_ms, Lh__AccessListReply *list);
