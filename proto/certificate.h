// Keys and certificates, as PEM text in an arena: the server's own CA, and what it issues.
#pragma once

#include "base/arena.h"
#include "base/clock.h"
#include "proto/identity.h"

#define LH_USUAL_LIFETIME_MS (365 * LH_DAY_MS)

/// How early a certificate begins, for a peer whose clock is behind.
#define LH_BACKDATED_MS LH_DAY_MS

struct lh_authority {
    const char *certificate, *key;
    uint64_t fleet;      // tells apart the fleets under an operator's CA; 0 under a server's own
    int64_t lifetime_ms; // of what it issues, which never outlasts it; 0 for the usual
};

struct lh_term {
    int64_t joined_unix_ms; // when its holder used a token. Renewal keeps it; revocation goes by it
    int64_t issued_unix_ms, expires_unix_ms;
};

struct lh_fingerprint {
    uint8_t sha256[32];
};

LH_MUST_USE struct lh_error *lh_authority_create(struct lh_arena *arena, int64_t now_unix_ms,
                                                 struct lh_authority *authority);

/// A new private key, and the request that proves its possession.
LH_MUST_USE struct lh_error *lh_key_create(struct lh_arena *arena, char **key, char **request);

/// Takes only the public key from `request`, which may come from anyone. A renewal keeps the time
/// at which its holder joined.
LH_MUST_USE struct lh_error *lh_authority_certify(struct lh_arena *arena,
                                                  const struct lh_authority *authority,
                                                  const char *request, const struct lh_identity *to,
                                                  int64_t joined_unix_ms, int64_t now_unix_ms,
                                                  char **certificate);

/// A new key, and its certificate for HTTPS at these host names and addresses. It has no role and
/// no mark, so no link takes it.
LH_MUST_USE struct lh_error *lh_authority_certify_hosts(struct lh_arena *arena,
                                                        const struct lh_authority *authority,
                                                        const char *const *hosts, size_t count,
                                                        int64_t now_unix_ms, char **key,
                                                        char **certificate);

LH_MUST_USE struct lh_error *lh_certificate_term(const char *certificate, struct lh_term *term);

/// Of its public key, so that it still holds for a CA whose certificate was issued again.
LH_MUST_USE struct lh_error *lh_certificate_fingerprint(const char *certificate,
                                                        struct lh_fingerprint *fingerprint);

/// Whom a certificate names. It does not verify it.
LH_MUST_USE struct lh_error *lh_certificate_identity(const char *certificate,
                                                     struct lh_identity *identity);
