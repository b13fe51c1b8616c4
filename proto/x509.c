#include "proto/x509.h"

#include <openssl/err.h>
#include <openssl/pem.h>

struct lh_error *lh_error_openssl(enum lh_code code, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return reason ? lh_error_new(code, "%s: %s", what, reason) : lh_error_new(code, "%s", what);
}

/// Without this, PEM text that claims to be encrypted makes OpenSSL prompt on the terminal.
static int no_password(LH_UNUSED char *password, LH_UNUSED int size, LH_UNUSED int is_writing,
                       LH_UNUSED void *context)
{
    return -1;
}

static void release_bio(BIO **bio)
{
    BIO_free(*bio);
}

static BIO *bio_of_text(const char *text)
{
    return BIO_new_mem_buf(text ? text : "", -1);
}

static struct lh_error *check_read(const void *object, const char *kind)
{
    ERR_clear_error();
    return object ? NULL : lh_error_new(LH_MALFORMED, "not a %s in PEM form", kind);
}

struct lh_error *lh_x509_read(const char *pem, X509 **certificate)
{
    LH_AUTO(release_bio) BIO *in = bio_of_text(pem);
    LH_TRY_ALLOC(in);
    *certificate = PEM_read_bio_X509(in, NULL, no_password, NULL);
    return check_read(*certificate, "certificate");
}

struct lh_error *lh_key_read(const char *pem, EVP_PKEY **key)
{
    LH_AUTO(release_bio) BIO *in = bio_of_text(pem);
    LH_TRY_ALLOC(in);
    *key = PEM_read_bio_PrivateKey(in, NULL, no_password, NULL);
    return check_read(*key, "private key");
}

struct lh_error *lh_request_read(const char *pem, X509_REQ **request)
{
    LH_AUTO(release_bio) BIO *in = bio_of_text(pem);
    LH_TRY_ALLOC(in);
    *request = PEM_read_bio_X509_REQ(in, NULL, no_password, NULL);
    return check_read(*request, "certificate request");
}

static struct lh_error *take_text(struct lh_arena *arena, BIO *out, bool was_written, char **pem)
{
    if (!was_written)
        return lh_error_openssl(LH_FAILED, "cannot write PEM");
    char *text;
    long len = BIO_get_mem_data(out, &text);
    LH_TRY_ALLOC(*pem = lh_arena_copy(arena, text, (size_t)len));
    return NULL;
}

struct lh_error *lh_x509_write(struct lh_arena *arena, X509 *certificate, char **pem)
{
    LH_AUTO(release_bio) BIO *out = BIO_new(BIO_s_mem());
    return take_text(arena, out, out && PEM_write_bio_X509(out, certificate), pem);
}

struct lh_error *lh_key_write(struct lh_arena *arena, EVP_PKEY *key, char **pem)
{
    LH_AUTO(release_bio) BIO *out = BIO_new(BIO_s_mem());
    return take_text(arena, out,
                     out && PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL), pem);
}

struct lh_error *lh_request_write(struct lh_arena *arena, X509_REQ *request, char **pem)
{
    LH_AUTO(release_bio) BIO *out = BIO_new(BIO_s_mem());
    return take_text(arena, out, out && PEM_write_bio_X509_REQ(out, request), pem);
}

bool lh_x509_fingerprint(const X509 *certificate, struct lh_fingerprint *fingerprint)
{
    return X509_pubkey_digest(certificate, EVP_sha256(), fingerprint->sha256, NULL);
}

/// False unless the subject has the part exactly once, and it fits and hides nothing after a NUL.
static bool read_subject(const X509 *certificate, int part, char text[LH_MAX_NAME_BYTES + 1])
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, part, -1);
    if (index < 0 || X509_NAME_get_index_by_NID(subject, part, index) >= 0)
        return false;
    const ASN1_STRING *value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
    int len = ASN1_STRING_length(value);
    if (len < 1 || len > LH_MAX_NAME_BYTES)
        return false;
    memcpy(text, ASN1_STRING_get0_data(value), (size_t)len);
    text[len] = '\0';
    return strlen(text) == (size_t)len;
}

struct lh_identity lh_x509_identity(const X509 *certificate)
{
    struct lh_identity identity = {0};
    char role[LH_MAX_NAME_BYTES + 1];
    if (!read_subject(certificate, NID_organizationalUnitName, role) ||
        !read_subject(certificate, NID_commonName, identity.name))
        return (struct lh_identity){0};
    identity.role =
        lh_succeeded(lh_name_check(identity.name)) ? lh_role_of_name(role) : LH_ROLE_NONE;
    return identity;
}
