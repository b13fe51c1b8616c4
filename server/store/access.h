// The CA and the tokens: who may get in.
#pragma once

#include "proto/certificate.h"
#include "server/store/store.h"

/// Both texts are NULL in a new store.
LH_MUST_USE struct lh_error *store_get_authority(struct transaction *tx, struct lh_arena *arena,
                                                 struct lh_authority *authority);
LH_MUST_USE struct lh_error *store_set_authority(struct transaction *tx,
                                                 const struct lh_authority *authority);

struct stored_token {
    struct lh_fingerprint digest;
    enum lh_role role;
    const char *name; // NULL for any that is free
    int64_t expires_unix_ms;
    bool is_counted;
    int64_t uses_left;
};

LH_MUST_USE struct lh_error *store_add_token(struct transaction *tx,
                                             const struct stored_token *token);

/// By `token->digest`. The role is LH_ROLE_NONE if there is no such token.
LH_MUST_USE struct lh_error *store_find_token(struct transaction *tx, struct lh_arena *arena,
                                              struct stored_token *token);

LH_MUST_USE struct lh_error *store_use_token(struct transaction *tx,
                                             const struct stored_token *token);

LH_MUST_USE struct lh_error *store_forget_tokens(struct transaction *tx,
                                                 int64_t expired_before_unix_ms);
