// TLS on one non-blocking socket, with errors that a person can act on. Private to the link's
// library.
#pragma once

#include <openssl/ssl.h>

#include "proto/tls.h"

struct lh_tls {
    SSL_CTX *context;
    bool is_server, is_newcomer;
    struct lh_fingerprint pinned; // a newcomer's
    uint64_t fleet;               // as our own certificate has it
    X509 *authority;              // a newcomer has it once a server has shown it
};

/// What a call did: it moved `bytes`, or else must be made again once the socket is ready.
struct lh_tls_step {
    size_t bytes;
    int waits_for; // 0, UV_READABLE or UV_WRITABLE
};

/// The session does not own `fd`. SSL_free ends it.
LH_MUST_USE struct lh_error *lh_tls_begin(struct lh_tls *tls, int fd, SSL **session);

/// The end of the connection is an error too: LH_UNAVAILABLE.
LH_MUST_USE struct lh_error *lh_tls_handshake(SSL *session, struct lh_tls_step *step);
LH_MUST_USE struct lh_error *lh_tls_read(SSL *session, void *data, size_t len,
                                         struct lh_tls_step *step);
LH_MUST_USE struct lh_error *lh_tls_write(SSL *session, struct lh_bytes bytes,
                                          struct lh_tls_step *step);

/// Tells the peer that no more will come, if the socket has room.
void lh_tls_end(SSL *session);

struct lh_identity lh_tls_peer(const SSL *session);
struct lh_term lh_tls_peer_term(const SSL *session);
const char *lh_tls_group(SSL *session);

/// "the server" or "the client": what this end calls the other.
const char *lh_tls_other_end(const struct lh_tls *tls);
