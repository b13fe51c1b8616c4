// What lets a newcomer and a server trust each other once: a secret that the server knows, and the
// fingerprint of the server's CA. Its text is one word that is safe in a shell.
#pragma once

#include "proto/certificate.h"

struct lh_token {
    uint8_t secret[16];
    struct lh_fingerprint authority;
};

struct lh_token_text {
    char text[128];
};

/// With a new secret.
LH_MUST_USE struct lh_error *lh_token_create(const struct lh_authority *authority,
                                             struct lh_token *token);

struct lh_token_text lh_token_format(const struct lh_token *token);

/// The error is LH_USAGE, and does not repeat the text.
LH_MUST_USE struct lh_error *lh_token_parse(const char *text, struct lh_token *token);

/// What the server keeps in place of a secret.
struct lh_fingerprint lh_token_digest(struct lh_bytes secret);
