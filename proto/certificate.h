// Keys and certificates, as PEM text in an arena: the server's own CA, and what it issues.
#pragma once

#include "base/arena.h"
#include "proto/identity.h"

struct lh_authority {
    const char *certificate, *key;
};

struct lh_fingerprint {
    uint8_t sha256[32];
};

LH_MUST_USE struct lh_error *lh_authority_create(struct lh_arena *arena, int64_t now_unix_ms,
                                                 struct lh_authority *authority);

/// A new private key, and the request that proves its possession.
LH_MUST_USE struct lh_error *lh_key_create(struct lh_arena *arena, char **key, char **request);

/// Takes only the public key from `request`, which may come from anyone.
LH_MUST_USE struct lh_error *lh_authority_issue(struct lh_arena *arena,
                                                const struct lh_authority *authority,
                                                const char *request, const struct lh_identity *to,
                                                int64_t now_unix_ms, char **certificate);

LH_MUST_USE struct lh_error *lh_certificate_fingerprint(const char *certificate,
                                                        struct lh_fingerprint *fingerprint);

/// Whom a certificate names. It does not verify it.
LH_MUST_USE struct lh_error *lh_certificate_identity(const char *certificate,
                                                     struct lh_identity *identity);
