#include "proto/token.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include "base/text.h"
#include "proto/x509.h"

// The text is this, then the secret and the fingerprint in hex.
static const char prefix[] = "lh1_";

enum { TEXT_LEN = sizeof prefix - 1 + 2 * sizeof(struct lh_token) };
_Static_assert(TEXT_LEN < sizeof(struct lh_token_text), "a token must fit its text");

struct lh_error *lh_token_create(const struct lh_authority *authority, struct lh_token *token)
{
    if (RAND_priv_bytes(token->secret, sizeof token->secret) != 1)
        return lh_error_openssl(LH_FAILED, "cannot make a secret");
    return lh_certificate_fingerprint(authority->certificate, &token->authority);
}

struct lh_token_text lh_token_format(const struct lh_token *token)
{
    struct lh_token_text written;
    lh_hex_encode((struct lh_bytes){(const uint8_t *)token, sizeof *token},
                  mempcpy(written.text, prefix, strlen(prefix)));
    return written;
}

struct lh_error *lh_token_parse(const char *text, struct lh_token *token)
{
    if (!lh_text_starts_with(text, prefix))
        return lh_error_new(LH_USAGE, "that is not a token; 'leakhound token' prints one");
    if (strlen(text) != TEXT_LEN ||
        !lh_hex_decode(text + strlen(prefix), sizeof *token, (uint8_t *)token))
        return lh_error_new(LH_USAGE, "the token is damaged; copy all %d of its characters again",
                            TEXT_LEN);
    return NULL;
}

struct lh_fingerprint lh_token_digest(struct lh_bytes secret)
{
    SHA256_CTX hash;
    struct lh_fingerprint digest;
    SHA256_Init(&hash);
    SHA256_Update(&hash, secret.data, secret.len);
    SHA256_Final(digest.sha256, &hash);
    return digest;
}

struct lh_token_id lh_token_id(const struct lh_fingerprint *digest)
{
    struct lh_token_id id;
    lh_hex_encode((struct lh_bytes){digest->sha256, sizeof id.text / 2}, id.text);
    return id;
}

struct lh_token_id lh_token_id_of(const struct lh_token *token)
{
    struct lh_fingerprint digest =
        lh_token_digest((struct lh_bytes){token->secret, sizeof token->secret});
    return lh_token_id(&digest);
}

enum { SECRET_BYTES = 32, SECRET_DIGITS = 2 * SECRET_BYTES };

static const char *const secret_prefixes[] = {[LH_SECRET_API_TOKEN] = "lhapi_",
                                              [LH_SECRET_LOGIN_CODE] = "lhlogin_",
                                              [LH_SECRET_SESSION] = "lhsession_"};

struct lh_error *lh_secret_create(enum lh_secret_kind kind, struct lh_token_text *secret)
{
    uint8_t bits[SECRET_BYTES];
    if (RAND_priv_bytes(bits, sizeof bits) != 1)
        return lh_error_openssl(LH_FAILED, "cannot make a secret");
    lh_hex_encode((struct lh_bytes){bits, sizeof bits},
                  stpcpy(secret->text, secret_prefixes[kind]));
    return NULL;
}

bool lh_secret_is(enum lh_secret_kind kind, const char *text)
{
    if (!lh_text_starts_with(text, secret_prefixes[kind]))
        return false;
    text += strlen(secret_prefixes[kind]);
    return strspn(text, "0123456789abcdef") == SECRET_DIGITS && !text[SECRET_DIGITS];
}

static struct lh_token_id secret_id(const char *secret)
{
    struct lh_fingerprint digest = lh_token_digest(lh_bytes_of_text(secret));
    return lh_token_id(&digest);
}

bool lh_token_id_of_text(const char *text, struct lh_token_id *id)
{
    if (lh_secret_is(LH_SECRET_API_TOKEN, text)) {
        *id = secret_id(text);
        return true;
    }
    struct lh_token token;
    bool is_token = lh_succeeded(lh_token_parse(text, &token));
    if (is_token)
        *id = lh_token_id_of(&token);
    return is_token;
}

static void blot_after(const char *start, char *text)
{
    enum { FEWEST_DIGITS = 16 }; // so that a name such as "lh1_db" stays
    while (text && (text = strstr(text, start))) {
        text += strlen(start);
        size_t digits = strspn(text, "0123456789abcdefABCDEF");
        if (digits >= FEWEST_DIGITS)
            memset(text, 'x', digits);
    }
}

/// The next, from the colon to its URL's last @, as a password may have a bare @ or / by mistake.
/// A URL ends at any of `url_ends`. NULL if there is none.
static char *find_url_password(const char *text, const char *url_ends, size_t *len)
{
    static const char placeholder[] = ":PASSWORD@"; // in advice
    while (text && (text = strstr(text, "://"))) {
        text += strlen("://");
        const char *end = memrchr(text, '@', strcspn(text, url_ends));
        char *colon = end ? memchr(text, ':', (size_t)(end - text)) : NULL;
        if (colon && !lh_text_starts_with(colon, placeholder)) {
            *len = (size_t)(end - colon - 1);
            return colon + 1;
        }
    }
    return NULL;
}

static const char password_parameter[] = "password=";

bool lh_urls_have_password(const char *urls)
{
    return find_url_password(urls, "", &(size_t){0}) || strstr(urls, password_parameter);
}

static void blot_url_passwords(char *text)
{
    for (size_t len = 0; (text = find_url_password(text, " ", &len));)
        memset(text, 'x', len);
}

static void blot_password_parameters(char *text)
{
    while (text && (text = strstr(text, password_parameter))) {
        text += strlen(password_parameter);
        bool is_quoted = *text == '\'';
        text += is_quoted;
        memset(text, 'x', strcspn(text, is_quoted ? "'" : "&' "));
    }
}

void lh_token_blot(char *text)
{
    blot_url_passwords(text);
    blot_password_parameters(text);
    blot_after(prefix, text);
    for (size_t i = 0; i < LH_COUNT(secret_prefixes); i++)
        blot_after(secret_prefixes[i], text);
}

struct lh_error *lh_token_blot_error(struct lh_error *error)
{
    if (error) // the one message that is constant has no token
        lh_token_blot((char *)error->message);
    return error;
}
