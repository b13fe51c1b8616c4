// The CA and the tokens: who may get in.
#pragma once

#include "proto/certificate.h"
#include "proto/pb.h"
#include "server/store/store.h"

/// Both texts are NULL in a new store, and in one that has only had an operator's own CA.
LH_MUST_USE struct lh_error *store_get_authority(struct transaction *tx, struct lh_arena *arena,
                                                 struct lh_authority *authority);
LH_MUST_USE struct lh_error *store_set_authority(struct transaction *tx,
                                                 const struct lh_authority *authority);

/// The number of the fleet under an operator's own CA; 0 if there has been none.
LH_MUST_USE struct lh_error *store_get_fleet(struct transaction *tx, uint64_t *fleet);
LH_MUST_USE struct lh_error *store_set_fleet(struct transaction *tx, uint64_t fleet);

struct stored_token {
    struct lh_fingerprint digest;
    enum lh_role role;
    const char *name; // NULL for any that is free
    const char *created_by;
    int64_t created_unix_ms, expires_unix_ms;
    bool is_counted, is_revoked;
    bool is_api; // a bearer token, which cannot join
    int64_t uses_left;
};

LH_MUST_USE struct lh_error *store_add_token(struct transaction *tx, const char *id,
                                             const struct stored_token *token);

/// By `token->digest`. The role is LH_ROLE_NONE if there is no such token.
LH_MUST_USE struct lh_error *store_find_token(struct transaction *tx, struct lh_arena *arena,
                                              struct stored_token *token);

/// LH_DENIED if it has no use left, whatever was read before.
LH_MUST_USE struct lh_error *store_use_token(struct transaction *tx,
                                             const struct stored_token *token);

LH_MUST_USE struct lh_error *store_forget_tokens(struct transaction *tx,
                                                 int64_t expired_before_unix_ms);

/// The one with this id, or all if that is NULL.
LH_MUST_USE struct lh_error *store_list_tokens(struct transaction *tx, struct lh_arena *arena,
                                               const char *id, int64_t now_unix_ms,
                                               Lh__TokenListReply *list);

LH_MUST_USE struct lh_error *store_revoke_token(struct transaction *tx, const char *id);

/// Those that an operator made, and that could still be used.
LH_MUST_USE struct lh_error *store_revoke_tokens_of(struct transaction *tx, const char *creator,
                                                    int64_t now_unix_ms, int64_t *count);

/// Those that were made for this name, and that could still be used.
LH_MUST_USE struct lh_error *
store_revoke_tokens_for(struct transaction *tx, const struct lh_identity *who, int64_t now_unix_ms);
