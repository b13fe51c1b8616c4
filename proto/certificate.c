#include "proto/certificate.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#include "base/calendar.h"
#include "base/random.h"
#include "proto/mark.h"
#include "proto/x509.h"

enum { AUTHORITY_DAYS = 20 * 365 + 5, SERIAL_BITS = 127 };

static const char curve[] = SN_X9_62_prime256v1;

static struct lh_error *generate_key(EVP_PKEY **key)
{
    *key = EVP_EC_gen(curve);
    return *key ? NULL : lh_error_openssl(LH_FAILED, "cannot make a key");
}

static bool set_random_serial(X509 *certificate)
{
    BIGNUM *serial = BN_new();
    bool is_set = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                  BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return is_set;
}

static bool begin(X509 *certificate, EVP_PKEY *key, int64_t now_unix_ms, int64_t ends_unix_ms)
{
    return certificate && X509_set_version(certificate, X509_VERSION_3) &&
           set_random_serial(certificate) && X509_set_pubkey(certificate, key) &&
           ASN1_TIME_set(X509_getm_notBefore(certificate),
                         (now_unix_ms - LH_BACKDATED_MS) / LH_SECOND_MS) &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), ends_unix_ms / LH_SECOND_MS);
}

static bool add_to_subject(X509 *certificate, int part, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), part, MBSTRING_UTF8,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool add_extension(X509 *certificate, X509 *issuer, int kind, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool is_added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return is_added;
}

static bool sign(X509 *certificate, X509 *issuer, EVP_PKEY *issuer_key)
{
    // Edwards curves hash for themselves.
    bool needs_digest =
        !EVP_PKEY_is_a(issuer_key, "ED25519") && !EVP_PKEY_is_a(issuer_key, "ED448");
    return X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           X509_sign(certificate, issuer_key, needs_digest ? EVP_sha256() : NULL) > 0;
}

struct lh_error *lh_authority_create(struct lh_arena *arena, int64_t now_unix_ms,
                                     struct lh_authority *authority)
{
    LH_AUTO(lh_key_release) EVP_PKEY *key = NULL;
    LH_TRY(generate_key(&key));
    // With a name of its own, another server's CA is told apart as unknown, not as a forgery.
    char name[LH_MAX_NAME_BYTES];
    snprintf(name, sizeof name, "leakhound CA %016" PRIx64, lh_random());
    LH_AUTO(lh_x509_release) X509 *own = X509_new();
    if (!begin(own, key, now_unix_ms, now_unix_ms + AUTHORITY_DAYS * LH_DAY_MS) ||
        !add_to_subject(own, NID_commonName, name) ||
        !add_extension(own, own, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") ||
        !add_extension(own, own, NID_key_usage, "critical,keyCertSign,cRLSign") ||
        !add_extension(own, own, NID_subject_key_identifier, "hash") || !sign(own, own, key))
        return lh_error_openssl(LH_FAILED, "cannot make a CA");
    char *certificate_pem, *key_pem;
    LH_TRY(lh_x509_write(arena, own, &certificate_pem));
    LH_TRY(lh_key_write(arena, key, &key_pem));
    *authority = (struct lh_authority){.certificate = certificate_pem, .key = key_pem};
    return NULL;
}

struct lh_error *lh_key_create(struct lh_arena *arena, char **key, char **request)
{
    LH_AUTO(lh_key_release) EVP_PKEY *pair = NULL;
    LH_TRY(generate_key(&pair));
    LH_AUTO(lh_request_release) X509_REQ *proof = X509_REQ_new();
    if (!proof || !X509_REQ_set_pubkey(proof, pair) ||
        X509_REQ_sign(proof, pair, EVP_sha256()) <= 0)
        return lh_error_openssl(LH_FAILED, "cannot make a certificate request");
    LH_TRY(lh_key_write(arena, pair, key));
    return lh_request_write(arena, proof, request);
}

static struct lh_error *read_proven_key(const char *request, EVP_PKEY **key)
{
    LH_AUTO(lh_request_release) X509_REQ *proof = NULL;
    LH_TRY(lh_request_read(request, &proof));
    *key = X509_REQ_get_pubkey(proof);
    char group[sizeof curve];
    if (!*key || !EVP_PKEY_get_group_name(*key, group, sizeof group, NULL) ||
        strcmp(group, curve) != 0)
        return lh_error_openssl(LH_UNSUPPORTED, "a certificate request must be for a P-256 key");
    if (X509_REQ_verify(proof, *key) != 1)
        return lh_error_openssl(LH_MALFORMED, "a certificate request is not signed by its key");
    return NULL;
}

/// A certificate that lacks only its names and its signature.
struct draft {
    X509 *leaf, *issuer;
    EVP_PKEY *issuer_key;
};

static void draft_deinit(struct draft *draft)
{
    X509_free(draft->leaf);
    X509_free(draft->issuer);
    EVP_PKEY_free(draft->issuer_key);
}

static struct lh_error *draft_begin(const struct lh_authority *authority, EVP_PKEY *key,
                                    const char *purpose, int64_t now_unix_ms, struct draft *draft)
{
    LH_TRY(lh_error_wrap(lh_x509_read(authority->certificate, &draft->issuer), "the CA"));
    LH_TRY(lh_error_wrap(lh_key_read(authority->key, &draft->issuer_key), "the CA's key"));
    X509 *issuer = draft->issuer, *leaf = draft->leaf = X509_new();
    int64_t lifetime_ms = authority->lifetime_ms ? authority->lifetime_ms : LH_USUAL_LIFETIME_MS;
    int64_t last_unix_ms = lh_asn1_unix_ms(X509_get0_notAfter(issuer));
    if (now_unix_ms >= last_unix_ms)
        return lh_error_new(LH_FAILED, "the server's CA expired at %s",
                            lh_format_rfc3339(last_unix_ms).text);
    if (!begin(leaf, key, now_unix_ms, LH_MIN(now_unix_ms + lifetime_ms, last_unix_ms)) ||
        !add_extension(leaf, issuer, NID_basic_constraints, "critical,CA:FALSE") ||
        !add_extension(leaf, issuer, NID_key_usage, "critical,digitalSignature") ||
        !add_extension(leaf, issuer, NID_ext_key_usage, purpose) ||
        (X509_get0_subject_key_id(issuer) &&
         !add_extension(leaf, issuer, NID_authority_key_identifier, "keyid")))
        return lh_error_openssl(LH_FAILED, "cannot issue a certificate");
    return NULL;
}

struct lh_error *lh_authority_certify(struct lh_arena *arena, const struct lh_authority *authority,
                                      const char *request, const struct lh_identity *to,
                                      int64_t joined_unix_ms, int64_t now_unix_ms,
                                      char **certificate)
{
    LH_TRY(lh_name_check(to->name));
    if (to->role == LH_ROLE_NONE)
        return lh_error_new(LH_USAGE, "a certificate needs a role");
    LH_AUTO(lh_key_release) EVP_PKEY *key = NULL;
    LH_TRY(read_proven_key(request, &key));
    LH_AUTO(draft_deinit) struct draft draft = {0};
    const char *purpose = to->role == LH_ROLE_SERVER ? "serverAuth" : "clientAuth";
    LH_TRY(draft_begin(authority, key, purpose, now_unix_ms, &draft));
    if (!add_to_subject(draft.leaf, NID_organizationalUnitName, lh_role_name(to->role)) ||
        !add_to_subject(draft.leaf, NID_commonName, to->name) ||
        !lh_mark_add(draft.leaf, (struct lh_mark){authority->fleet, joined_unix_ms}) ||
        !sign(draft.leaf, draft.issuer, draft.issuer_key))
        return lh_error_openssl(LH_FAILED, "cannot issue a certificate");
    return lh_x509_write(arena, draft.leaf, certificate);
}

struct lh_error *lh_authority_certify_hosts(struct lh_arena *arena,
                                            const struct lh_authority *authority,
                                            const char *const *hosts, size_t count,
                                            int64_t now_unix_ms, char **key, char **certificate)
{
    const char *names = "";
    for (size_t i = 0; i < count; i++) {
        struct in6_addr address;
        bool is_address = inet_pton(AF_INET, hosts[i], &address) == 1 ||
                          inet_pton(AF_INET6, hosts[i], &address) == 1;
        LH_TRY_ALLOC(names = lh_arena_printf(arena, "%s%s%s:%s", names, i ? "," : "",
                                             is_address ? "IP" : "DNS", hosts[i]));
    }
    // Browsers refuse a certificate that lasts much over a year.
    struct lh_authority brief = *authority;
    brief.lifetime_ms = LH_MIN(brief.lifetime_ms, LH_USUAL_LIFETIME_MS);
    LH_AUTO(lh_key_release) EVP_PKEY *pair = NULL;
    LH_TRY(generate_key(&pair));
    LH_AUTO(draft_deinit) struct draft draft = {0};
    LH_TRY(draft_begin(&brief, pair, "serverAuth", now_unix_ms, &draft));
    if (!add_to_subject(draft.leaf, NID_organizationName, "leakhound web") ||
        !add_extension(draft.leaf, draft.issuer, NID_subject_alt_name, names) ||
        !sign(draft.leaf, draft.issuer, draft.issuer_key))
        return lh_error_openssl(LH_FAILED, "cannot issue a certificate");
    LH_TRY(lh_key_write(arena, pair, key));
    return lh_x509_write(arena, draft.leaf, certificate);
}

struct lh_error *lh_certificate_term(const char *certificate, struct lh_term *term)
{
    LH_AUTO(lh_x509_release) X509 *parsed = NULL;
    LH_TRY(lh_x509_read(certificate, &parsed));
    *term = lh_x509_term(parsed);
    return NULL;
}

struct lh_error *lh_certificate_fingerprint(const char *certificate,
                                            struct lh_fingerprint *fingerprint)
{
    LH_AUTO(lh_x509_release) X509 *parsed = NULL;
    LH_TRY(lh_x509_read(certificate, &parsed));
    if (!lh_x509_fingerprint(parsed, fingerprint))
        return lh_error_openssl(LH_FAILED, "cannot take a certificate's fingerprint");
    return NULL;
}

struct lh_error *lh_certificate_identity(const char *certificate, struct lh_identity *identity)
{
    LH_AUTO(lh_x509_release) X509 *parsed = NULL;
    LH_TRY(lh_x509_read(certificate, &parsed));
    *identity = lh_x509_identity(parsed);
    if (identity->role == LH_ROLE_NONE)
        return lh_error_new(LH_MALFORMED, "the certificate lacks a role (OU) or a valid name (CN)");
    return NULL;
}
