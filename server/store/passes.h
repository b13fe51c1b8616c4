// What lets a browser in: the code of a login link, and the session that the code is exchanged for.
// Only their digests are kept.
#pragma once

#include "proto/certificate.h"
#include "server/store/store.h"

enum { MOST_PASSES_OF_A_KIND = 64 }; // for one name

struct stored_pass {
    struct lh_fingerprint digest;
    struct lh_identity holder;
    int64_t joined_unix_ms; // of the certificate that asked for the link; revocation goes by it
    int64_t expires_unix_ms;
    bool is_session;
};

/// Also forgets those that have expired, and the holder's oldest if there are too many.
LH_MUST_USE struct lh_error *store_add_pass(struct transaction *tx, const struct stored_pass *pass,
                                            int64_t now_unix_ms);

/// By `pass->digest`. The holder's role is LH_ROLE_NONE if there is no such pass.
LH_MUST_USE struct lh_error *store_find_pass(struct transaction *tx, struct stored_pass *pass);

LH_MUST_USE struct lh_error *store_remove_pass(struct transaction *tx,
                                               const struct stored_pass *pass);
