#include "proto/tls_session.h"

#include <errno.h>
#include <openssl/err.h>
#include <uv.h>

#include "proto/mark.h"
#include "proto/x509.h"

struct lh_error *lh_tls_begin(struct lh_tls *tls, int fd, SSL **session)
{
    *session = SSL_new(tls->context);
    if (!*session || !SSL_set_fd(*session, fd) || !SSL_set_app_data(*session, tls))
        return lh_error_openssl(LH_FAILED, "cannot begin a TLS session");
    if (tls->is_server)
        SSL_set_accept_state(*session);
    else
        SSL_set_connect_state(*session);
    return NULL;
}

const char *lh_tls_other_end(const struct lh_tls *tls)
{
    return tls->is_server ? "the client" : "the server";
}

/// Why this end refused the other's certificate.
static struct lh_error *error_of_verification(const struct lh_tls *tls, long result)
{
    const char *peer = lh_tls_other_end(tls);
    if (tls->is_newcomer && !tls->authority)
        return lh_error_new(LH_DENIED, "the token is for another server: this one has a different "
                                       "CA, so the token was not sent");
    switch (result) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return lh_error_new(LH_DENIED,
                            "%s's certificate has expired, or this machine's clock is "
                            "ahead",
                            peer);
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return lh_error_new(LH_DENIED,
                            "%s's certificate is not valid yet; check both machines' "
                            "clocks",
                            peer);
    case X509_V_ERR_INVALID_PURPOSE:
        return lh_error_new(LH_DENIED, "%s's certificate was not issued for %s", peer,
                            tls->is_server ? "a node or a person" : "a server");
    case X509_V_ERR_APPLICATION_VERIFICATION:
        return lh_error_new(LH_DENIED, "%s's certificate is from our CA, but not for this fleet",
                            peer);
    case X509_V_ERR_CERT_CHAIN_TOO_LONG:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
        return lh_error_new(LH_DENIED, "%s's certificate is from another CA%s", peer,
                            tls->is_server ? ""
                                           : "; if it was set up anew, join it with a new token");
    default:
        return lh_error_new(LH_DENIED, "%s's certificate is not valid: %s", peer,
                            X509_verify_cert_error_string(result));
    }
}

/// What the peer did, in words that follow its name.
static const struct {
    int reason;
    enum lh_code code;
    const char *words;
} known_failures[] = {
    {SSL_R_WRONG_VERSION_NUMBER, LH_MALFORMED, "does not speak TLS, so it is not leakhound"},
    {SSL_R_PACKET_LENGTH_TOO_LONG, LH_MALFORMED, "does not speak TLS, so it is not leakhound"},
    {SSL_R_HTTP_REQUEST, LH_MALFORMED, "speaks HTTP, not TLS"},
    {SSL_R_HTTPS_PROXY_REQUEST, LH_MALFORMED, "speaks HTTP, not TLS"},
    {SSL_R_UNSUPPORTED_PROTOCOL, LH_UNSUPPORTED, "does not speak TLS 1.3"},
    {SSL_R_TLSV1_ALERT_PROTOCOL_VERSION, LH_UNSUPPORTED, "does not speak TLS 1.3"},
    {SSL_R_TLSV1_ALERT_UNKNOWN_CA, LH_DENIED, "refused our certificate, as it trusts another CA"},
    {SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED, LH_DENIED,
     "refused our certificate, as it has expired; join again with a new token"},
    {SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE, LH_DENIED,
     "refused our certificate, as it is for another role"},
    {SSL_R_SSLV3_ALERT_BAD_CERTIFICATE, LH_DENIED,
     "refused our certificate; check both machines' clocks"},
    {SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN, LH_DENIED, "refused our certificate"},
    {SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE, LH_DENIED,
     "refused our certificate as not of its fleet, or shares no cipher or tls-groups with us"},
    {SSL_R_NO_SUITABLE_KEY_SHARE, LH_UNSUPPORTED,
     "has none of our key-exchange groups (tls-groups)"},
    {SSL_R_TLSV1_ALERT_INTERNAL_ERROR, LH_UNAVAILABLE,
     "has too many unfinished handshakes, and took no more for now"},
    {SSL_R_TLSV1_ALERT_DECRYPT_ERROR, LH_DENIED, "refused our certificate, for a bad signature"},
};

static struct lh_error *error_of_protocol(const SSL *session, const struct lh_tls *tls)
{
    long verification = SSL_get_verify_result(session);
    if (verification != X509_V_OK)
        return error_of_verification(tls, verification);
    // The first error is the cause; newer releases of OpenSSL add a vaguer one after it.
    unsigned long cause = ERR_peek_error();
    for (size_t i = 0; i < LH_COUNT(known_failures); i++)
        if (ERR_GET_LIB(cause) == ERR_LIB_SSL && ERR_GET_REASON(cause) == known_failures[i].reason)
            return lh_error_new(known_failures[i].code, "%s %s", lh_tls_other_end(tls),
                                known_failures[i].words);
    return lh_error_openssl(LH_MALFORMED, "TLS failed");
}

static struct lh_error *error_of_disconnection(const SSL *session, const struct lh_tls *tls,
                                               int errnum)
{
    const char *when = SSL_is_init_finished(session) ? "" : " during the TLS handshake";
    if (!errnum)
        return lh_error_new(LH_UNAVAILABLE, "%s closed the connection%s", lh_tls_other_end(tls),
                            when);
    struct lh_error *err =
        lh_error_errno(errnum, "lost the connection to %s%s", lh_tls_other_end(tls), when);
    if (err->code != LH_NO_MEMORY)
        err->code = LH_UNAVAILABLE;
    return err;
}

/// What an earlier call left behind would be taken for this one's failure.
static void prepare(struct lh_tls_step *step)
{
    *step = (struct lh_tls_step){0};
    if (ERR_peek_error()) // clearing takes far longer than looking
        ERR_clear_error();
    errno = 0;
}

static struct lh_error *conclude(const SSL *session, int result, struct lh_tls_step *step)
{
    int errnum = errno;
    const struct lh_tls *tls = SSL_get_app_data(session);
    switch (SSL_get_error(session, result)) {
    case SSL_ERROR_NONE:
        return NULL;
    case SSL_ERROR_WANT_READ:
        *step = (struct lh_tls_step){.waits_for = UV_READABLE};
        return NULL;
    case SSL_ERROR_WANT_WRITE:
        *step = (struct lh_tls_step){.waits_for = UV_WRITABLE};
        return NULL;
    case SSL_ERROR_ZERO_RETURN:
        return error_of_disconnection(session, tls, 0);
    case SSL_ERROR_SYSCALL:
        return error_of_disconnection(session, tls, errnum);
    default:
        return error_of_protocol(session, tls);
    }
}

struct lh_error *lh_tls_handshake(SSL *session, struct lh_tls_step *step)
{
    prepare(step);
    return conclude(session, SSL_do_handshake(session), step);
}

struct lh_error *lh_tls_read(SSL *session, void *data, size_t len, struct lh_tls_step *step)
{
    prepare(step);
    return conclude(session, SSL_read_ex(session, data, len, &step->bytes), step);
}

struct lh_error *lh_tls_write(SSL *session, struct lh_bytes bytes, struct lh_tls_step *step)
{
    prepare(step);
    return conclude(session, SSL_write_ex(session, bytes.data, bytes.len, &step->bytes), step);
}

void lh_tls_end(SSL *session)
{
    SSL_shutdown(session);
    ERR_clear_error();
}

struct lh_identity lh_tls_peer(const SSL *session)
{
    const X509 *certificate = SSL_get0_peer_certificate(session);
    return certificate ? lh_x509_identity(certificate) : (struct lh_identity){0};
}

struct lh_term lh_tls_peer_term(const SSL *session)
{
    const X509 *certificate = SSL_get0_peer_certificate(session);
    return certificate ? lh_x509_term(certificate) : (struct lh_term){0};
}

const char *lh_tls_group(SSL *session)
{
    const char *name = SSL_group_to_name(session, (int)SSL_get_negotiated_group(session));
    return name ? name : "unknown";
}
