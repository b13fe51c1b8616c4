#include "proto/tls.h"

#include <openssl/err.h>
#include <stdlib.h>

#include "proto/mark.h"
#include "proto/tls_session.h"
#include "proto/x509.h"

/// In place of any that was trusted before.
static bool trust_authority(struct lh_tls *tls)
{
    X509_STORE *store = X509_STORE_new();
    if (store)
        SSL_CTX_set_cert_store(tls->context, store);
    return store && X509_STORE_add_cert(store, tls->authority);
}

/// If the chain lacks the pinned CA, nothing is trusted and verification fails.
static bool adopt_pinned_authority(struct lh_tls *tls, STACK_OF(X509) * chain)
{
    for (int i = 0; !tls->authority && i < sk_X509_num(chain); i++) {
        X509 *offered = sk_X509_value(chain, i);
        struct lh_fingerprint fingerprint;
        if (lh_x509_fingerprint(offered, &fingerprint) &&
            memcmp(&fingerprint, &tls->pinned, sizeof fingerprint) == 0 && X509_up_ref(offered))
            tls->authority = offered;
    }
    return !tls->authority ||
           X509_STORE_add_cert(SSL_CTX_get_cert_store(tls->context), tls->authority);
}

/// OpenSSL does not know our mark, which may be critical.
static int forgive_mark(int is_valid, X509_STORE_CTX *verification)
{
    if (is_valid || X509_STORE_CTX_get_error_depth(verification) != 0 ||
        X509_STORE_CTX_get_error(verification) != X509_V_ERR_UNHANDLED_CRITICAL_EXTENSION)
        return is_valid;
    X509_STORE_CTX_set_error(verification, X509_V_OK);
    return 1;
}

static bool is_of_our_fleet(const struct lh_tls *tls, const X509 *certificate)
{
    struct lh_mark mark;
    return lh_mark_read(certificate, &mark) && (tls->is_newcomer || mark.fleet == tls->fleet);
}

static int verify_peer(X509_STORE_CTX *verification, void *context)
{
    struct lh_tls *tls = context;
    if (tls->is_newcomer &&
        !adopt_pinned_authority(tls, X509_STORE_CTX_get0_untrusted(verification)))
        return 0;
    if (X509_verify_cert(verification) != 1)
        return 0;
    if (!is_of_our_fleet(tls, X509_STORE_CTX_get0_cert(verification))) {
        X509_STORE_CTX_set_error(verification, X509_V_ERR_APPLICATION_VERIFICATION);
        return 0;
    }
    enum lh_role role = lh_x509_identity(X509_STORE_CTX_get0_cert(verification)).role;
    bool is_client_role = role != LH_ROLE_NONE && role != LH_ROLE_SERVER;
    if (tls->is_server ? is_client_role : role == LH_ROLE_SERVER)
        return 1;
    X509_STORE_CTX_set_error(verification, X509_V_ERR_INVALID_PURPOSE);
    return 0;
}

static struct lh_error *make_context(struct lh_tls *tls)
{
    tls->context = SSL_CTX_new(tls->is_server ? TLS_server_method() : TLS_client_method());
    // Without resumption, every connection has its certificate checked.
    if (!tls->context || !SSL_CTX_set_min_proto_version(tls->context, TLS1_3_VERSION) ||
        !SSL_CTX_set_num_tickets(tls->context, 0))
        return lh_error_openssl(LH_FAILED, "cannot set up TLS 1.3");
    SSL_CTX_set_session_cache_mode(tls->context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(tls->context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                       SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                       SSL_MODE_NO_AUTO_CHAIN);
    // Otherwise a stream of key updates would keep one call to SSL_read from returning.
    // Reading ahead would too, so that stays off.
    SSL_CTX_clear_mode(tls->context, SSL_MODE_AUTO_RETRY);
    // Frames carry their own lengths, so a connection that is cut short cannot pass for more.
    SSL_CTX_set_options(tls->context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, forgive_mark);
    // The CA may be an intermediate. Neither what is above it nor a CA below it is trusted.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls->context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify_depth(tls->context, 0);
    SSL_CTX_set_cert_verify_callback(tls->context, verify_peer, tls);
    return NULL;
}

struct lh_error *lh_tls_use(struct lh_tls *tls, const struct lh_credentials *credentials)
{
    LH_AUTO(lh_x509_release) X509 *certificate = NULL;
    LH_AUTO(lh_x509_release) X509 *authority = NULL;
    LH_AUTO(lh_key_release) EVP_PKEY *key = NULL;
    LH_TRY(lh_error_wrap(lh_x509_read(credentials->authority, &authority), "the CA"));
    LH_TRY(lh_error_wrap(lh_x509_read(credentials->certificate, &certificate), "our certificate"));
    LH_TRY(lh_error_wrap(lh_key_read(credentials->key, &key), "our key"));
    if (X509_check_private_key(certificate, key) != 1)
        return lh_error_openssl(LH_MALFORMED, "our key does not belong to our certificate");
    struct lh_mark mark;
    tls->fleet = lh_mark_read(certificate, &mark) ? mark.fleet : 0;
    X509_free(tls->authority);
    tls->authority = authority;
    authority = NULL;
    // A server shows its CA as well, for newcomers to check against their token.
    if (!trust_authority(tls) || !SSL_CTX_use_certificate(tls->context, certificate) ||
        !SSL_CTX_use_PrivateKey(tls->context, key) || !SSL_CTX_clear_chain_certs(tls->context) ||
        (tls->is_server && !SSL_CTX_add1_chain_cert(tls->context, tls->authority)))
        return lh_error_openssl(LH_FAILED, "cannot use our certificate");
    return NULL;
}

static struct lh_error *create(struct lh_tls settings, const struct lh_credentials *credentials,
                               struct lh_tls **tls)
{
    LH_TRY_ALLOC(*tls = malloc(sizeof **tls));
    **tls = settings;
    struct lh_error *err = make_context(*tls);
    if (!err && credentials)
        err = lh_tls_use(*tls, credentials);
    if (err) {
        lh_tls_destroy(*tls);
        *tls = NULL;
    }
    return err;
}

struct lh_error *lh_tls_create_server(const struct lh_credentials *credentials, struct lh_tls **tls)
{
    return create((struct lh_tls){.is_server = true}, credentials, tls);
}

struct lh_error *lh_tls_create_client(const struct lh_credentials *credentials, struct lh_tls **tls)
{
    return create((struct lh_tls){0}, credentials, tls);
}

struct lh_error *lh_tls_create_newcomer(const struct lh_fingerprint *authority, struct lh_tls **tls)
{
    return create((struct lh_tls){.is_newcomer = true, .pinned = *authority}, NULL, tls);
}

static struct lh_error *error_of_groups(const char *groups)
{
    ERR_clear_error();
    return lh_error_new(
        LH_USAGE, "'%.80s' is not a list of TLS 1.3's key-exchange groups, such as X25519:P-256",
        groups);
}

struct lh_error *lh_tls_set_groups(struct lh_tls *tls, const char *groups)
{
    return *groups && SSL_CTX_set1_groups_list(tls->context, groups) ? NULL
                                                                     : error_of_groups(groups);
}

/// OpenSSL also takes groups of older versions, and finds that none will do only in a handshake.
static bool can_say_hello(const struct lh_tls *tls)
{
    SSL *session = SSL_new(tls->context);
    if (!session)
        return false;
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    bool can = SSL_get_error(session, SSL_connect(session)) == SSL_ERROR_WANT_READ;
    SSL_free(session);
    return can;
}

struct lh_error *lh_tls_check_groups(const char *groups)
{
    struct lh_tls *tls = NULL;
    LH_TRY(create((struct lh_tls){0}, NULL, &tls));
    struct lh_error *err = lh_tls_set_groups(tls, groups);
    if (!err && !can_say_hello(tls))
        err = error_of_groups(groups);
    lh_tls_destroy(tls);
    return err;
}

void lh_tls_destroy(struct lh_tls *tls)
{
    if (!tls)
        return;
    SSL_CTX_free(tls->context);
    X509_free(tls->authority);
    free(tls);
}
