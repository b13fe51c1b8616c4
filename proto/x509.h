// OpenSSL's objects with our errors and scope guards. For code that itself calls OpenSSL.
#pragma once

#include <openssl/x509.h>

#include "proto/certificate.h"

/// "WHAT: OpenSSL's reason". Empties OpenSSL's error queue.
LH_MUST_USE __attribute__((returns_nonnull)) struct lh_error *lh_error_openssl(enum lh_code code,
                                                                               const char *what);

static inline void lh_x509_release(X509 **certificate)
{
    X509_free(*certificate);
}

static inline void lh_key_release(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

static inline void lh_request_release(X509_REQ **request)
{
    X509_REQ_free(*request);
}

LH_MUST_USE struct lh_error *lh_x509_read(const char *pem, X509 **certificate);
LH_MUST_USE struct lh_error *lh_key_read(const char *pem, EVP_PKEY **key);
LH_MUST_USE struct lh_error *lh_request_read(const char *pem, X509_REQ **request);

LH_MUST_USE struct lh_error *lh_x509_write(struct lh_arena *arena, X509 *certificate, char **pem);
LH_MUST_USE struct lh_error *lh_key_write(struct lh_arena *arena, EVP_PKEY *key, char **pem);
LH_MUST_USE struct lh_error *lh_request_write(struct lh_arena *arena, X509_REQ *request,
                                              char **pem);

LH_MUST_USE bool lh_x509_fingerprint(const X509 *certificate, struct lh_fingerprint *fingerprint);

/// The role is LH_ROLE_NONE unless the certificate has both a known role and a valid name.
struct lh_identity lh_x509_identity(const X509 *certificate);
