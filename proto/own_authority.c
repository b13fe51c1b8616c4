#include "proto/own_authority.h"

#include <openssl/x509v3.h>

#include "base/calendar.h"
#include "base/file.h"
#include "proto/mark.h"
#include "proto/x509.h"

enum { MAX_FILE_BYTES = 256 * LH_KIB, LEAST_SECURITY_BITS = 112 };

static const char certificate_begin[] = "-----BEGIN CERTIFICATE-----";

static struct lh_error *check_is_authority(X509 *certificate, int64_t now_unix_ms)
{
    if (X509_check_ca(certificate) != 1)
        return lh_error_new(LH_USAGE, "it is not a CA's: it needs basicConstraints CA:TRUE and, if "
                                      "it has a keyUsage, keyCertSign");
    int64_t begins_unix_ms = lh_asn1_unix_ms(X509_get0_notBefore(certificate));
    int64_t ends_unix_ms = lh_asn1_unix_ms(X509_get0_notAfter(certificate));
    if (now_unix_ms >= ends_unix_ms)
        return lh_error_new(LH_USAGE,
                            "it expired at %s; have it issued again for the same subject and key",
                            lh_format_rfc3339(ends_unix_ms).text);
    if (now_unix_ms < begins_unix_ms)
        return lh_error_new(LH_USAGE, "it is not valid until %s; check this machine's clock",
                            lh_format_rfc3339(begins_unix_ms).text);
    const uint32_t both_ends = XKU_SSL_SERVER | XKU_SSL_CLIENT;
    if ((X509_get_extended_key_usage(certificate) & both_ends) != both_ends)
        return lh_error_new(LH_USAGE,
                            "its extendedKeyUsage must allow both serverAuth and clientAuth");
    return NULL;
}

static struct lh_error *check_next(const char *pem, int64_t now_unix_ms, X509 **below)
{
    LH_AUTO(lh_x509_release) X509 *certificate = NULL;
    LH_TRY(lh_x509_read(pem, &certificate));
    LH_TRY(check_is_authority(certificate, now_unix_ms));
    if (*below && X509_verify(*below, X509_get0_pubkey(certificate)) != 1)
        return lh_error_openssl(LH_USAGE, "it did not sign the one before it (put the issuing CA "
                                          "first, and each signer after what it signed)");
    X509_free(*below);
    *below = certificate;
    certificate = NULL;
    return NULL;
}

static struct lh_error *check_chain(const char *pem, int64_t now_unix_ms)
{
    LH_AUTO(lh_x509_release) X509 *below = NULL;
    for (int number = 1; (pem = strstr(pem, certificate_begin)); pem++, number++)
        LH_TRY(lh_error_wrap(check_next(pem, now_unix_ms, &below), "certificate %d", number));
    return NULL;
}

static struct lh_error *read_key(const char *pem, const X509 *certificate, EVP_PKEY **key)
{
    if (strstr(pem, "ENCRYPTED"))
        return lh_error_new(LH_USAGE, "the key has a password, which a server cannot ask for; "
                                      "'openssl pkey' writes it without one");
    LH_TRY(lh_key_read(pem, key));
    if (X509_check_private_key(certificate, *key) != 1)
        return lh_error_openssl(
            LH_USAGE, "the key does not belong to the first certificate of ca-certificate");
    if (EVP_PKEY_get_security_bits(*key) < LEAST_SECURITY_BITS)
        return lh_error_new(LH_USAGE, "the key is too weak; use RSA of 2048 bits or more, or EC");
    return NULL;
}

struct lh_error *lh_own_authority_load(struct lh_arena *arena, const char *certificate_path,
                                       const char *key_path, int64_t now_unix_ms,
                                       struct lh_authority *authority)
{
    struct lh_bytes chain, secret;
    LH_TRY(lh_file_read(arena, certificate_path, MAX_FILE_BYTES, &chain));
    LH_TRY(lh_file_check_private(key_path));
    LH_TRY(lh_file_read(arena, key_path, MAX_FILE_BYTES, &secret));
    LH_AUTO(lh_x509_release) X509 *certificate = NULL;
    LH_AUTO(lh_key_release) EVP_PKEY *key = NULL;
    const char *pem = (const char *)chain.data;
    LH_TRY(lh_error_wrap(lh_x509_read(pem, &certificate), "%s", certificate_path));
    LH_TRY(lh_error_wrap(check_chain(pem, now_unix_ms), "%s", certificate_path));
    LH_TRY(lh_error_wrap(read_key((const char *)secret.data, certificate, &key), "%s", key_path));
    // Written anew, as it goes to every client and the file may also hold the key.
    char *alone;
    LH_TRY(lh_x509_write(arena, certificate, &alone));
    authority->certificate = alone;
    authority->key = (const char *)secret.data;
    return NULL;
}
