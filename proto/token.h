// What lets a newcomer and a server trust each other once: a secret that the server knows, and the
// fingerprint of the server's CA. Its text is one word that is safe in a shell.
#pragma once

#include "base/clock.h"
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

struct lh_token_id {
    char text[13];
};

/// Names a token in lists and logs, and gives nothing of its secret away.
struct lh_token_id lh_token_id(const struct lh_fingerprint *digest);
struct lh_token_id lh_token_id_of(const struct lh_token *token);

/// What HTTPS clients show. Each is a word with a prefix of its own, then 256 bits in hex.
enum lh_secret_kind { LH_SECRET_API_TOKEN, LH_SECRET_LOGIN_CODE, LH_SECRET_SESSION };

LH_MUST_USE struct lh_error *lh_secret_create(enum lh_secret_kind kind,
                                              struct lh_token_text *secret);

/// Whether the text has the form of one.
bool lh_secret_is(enum lh_secret_kind kind, const char *text);

/// Whether the text is a token, for joining or for the API; if so, gives its id.
bool lh_token_id_of_text(const char *text, struct lh_token_id *id);

static inline const char *lh_token_usual_role(bool is_api)
{
    return is_api ? "viewer" : "agent";
}

static inline int64_t lh_token_usual_lifetime_ms(bool is_api)
{
    return is_api ? 90 * LH_DAY_MS : LH_HOUR_MS;
}

/// The text is one URL or a list of them, and need not be valid. Where in doubt, it says yes.
bool lh_urls_have_password(const char *urls);

/// Overwrites in place every such secret in a text, that of every token, and the password of every
/// URL. NULL is ignored.
void lh_token_blot(char *text);

/// For an error about to be shown, which may quote a token typed in the wrong place. Passes NULL
/// on.
LH_MUST_USE struct lh_error *lh_token_blot_error(struct lh_error *error);

/// What the server keeps in place of a secret.
struct lh_fingerprint lh_token_digest(struct lh_bytes secret);
