// The fleet's CA, and the credentials that the server issues to itself.
#pragma once

#include "proto/certificate.h"
#include "proto/credentials.h"
#include "server/store/store.h"

struct trust_settings {
    char *certificate_path, *key_path; // of an operator's own CA, or both NULL
    int64_t lifetime_ms;               // 0 for the usual
};

/// The operator's own CA, or else the store's, which is made at the first start.
LH_MUST_USE struct lh_error *trust_load_authority(struct store *store, struct lh_arena *arena,
                                                  const struct trust_settings *settings,
                                                  struct lh_authority *authority);

/// A new key with its certificate. `credentials->server` is left alone.
LH_MUST_USE struct lh_error *trust_issue(struct lh_arena *arena,
                                         const struct lh_authority *authority,
                                         const struct lh_identity *to, int64_t joined_unix_ms,
                                         struct lh_credentials *credentials, struct lh_term *term);
