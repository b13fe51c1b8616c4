#include "proto/renewal.h"

#include "base/calendar.h"
#include "base/hash.h"
#include "proto/x509.h"

int64_t lh_renewal_due_unix_ms(const char *certificate, struct lh_term term)
{
    int64_t life_ms = LH_MAX(term.expires_unix_ms - term.issued_unix_ms, 0);
    uint64_t spread_ms = lh_hash_text(0, certificate) % (uint64_t)(life_ms / 6 + 1);
    return term.issued_unix_ms + life_ms / 3 + (int64_t)spread_ms;
}

struct lh_error *lh_renewal_check_in_time(const struct lh_credentials *credentials,
                                          int64_t now_unix_ms)
{
    struct lh_term term;
    struct lh_identity own;
    LH_TRY(lh_certificate_term(credentials->certificate, &term));
    if (now_unix_ms < term.expires_unix_ms)
        return NULL;
    LH_TRY(lh_certificate_identity(credentials->certificate, &own));
    return lh_error_new(LH_DENIED,
                        "the certificate of %s expired at %s, unless this machine's clock is "
                        "ahead; join again with what 'leakhound token --role %s --name %s' prints",
                        own.name, lh_format_rfc3339(term.expires_unix_ms).text,
                        lh_role_name(own.role), own.name);
}

struct lh_error *lh_renewal_begin(struct lh_arena *arena, char **key, Lh__Envelope *request)
{
    lh__envelope__init(request);
    request->body_case = LH__ENVELOPE__BODY_RENEW;
    LH_TRY_ALLOC(request->renew = lh_pb_new(arena, &lh__renew__descriptor));
    return lh_key_create(arena, key, &request->renew->certificate_request);
}

/// The CA's certificate may have been issued again, but it cannot become another CA's.
static struct lh_error *check_answer(const struct lh_credentials *old,
                                     const struct lh_credentials *new)
{
    LH_AUTO(lh_x509_release) X509 *known = NULL;
    LH_AUTO(lh_x509_release) X509 *authority = NULL;
    LH_AUTO(lh_x509_release) X509 *certificate = NULL;
    LH_AUTO(lh_key_release) EVP_PKEY *key = NULL;
    LH_TRY(lh_x509_read(old->authority, &known));
    LH_TRY(lh_x509_read(new->authority, &authority));
    LH_TRY(lh_x509_read(new->certificate, &certificate));
    LH_TRY(lh_key_read(new->key, &key));
    if (EVP_PKEY_eq(X509_get0_pubkey(known), X509_get0_pubkey(authority)) != 1 ||
        X509_verify(certificate, X509_get0_pubkey(known)) != 1)
        return lh_error_openssl(LH_MALFORMED, "it is from another CA");
    if (X509_check_private_key(certificate, key) != 1)
        return lh_error_openssl(LH_MALFORMED, "it is for another key");
    return NULL;
}

struct lh_error *lh_renewal_finish(struct lh_arena *arena, const char *key,
                                   const Lh__Envelope *answer, struct lh_credentials *credentials)
{
    if (answer->body_case != LH__ENVELOPE__BODY_ENROLLED || !answer->enrolled->authority)
        return lh_error_new(LH_MALFORMED, "the server sent something other than a certificate");
    struct lh_credentials renewed = *credentials;
    renewed.key = key;
    LH_TRY_ALLOC(renewed.certificate = lh_arena_strdup(arena, answer->enrolled->certificate));
    LH_TRY_ALLOC(renewed.authority = lh_arena_strdup(arena, answer->enrolled->authority));
    LH_TRY(lh_error_wrap(check_answer(credentials, &renewed),
                         "the server issued a useless certificate"));
    *credentials = renewed;
    return NULL;
}
