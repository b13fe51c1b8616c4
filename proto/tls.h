// TLS 1.3 settings for each end of a link. Trust is in one CA and in the role that it wrote into a
// certificate, not in host names, so a server may be reached by any address.
#pragma once

#include "proto/certificate.h"
#include "proto/credentials.h"

/// It must outlive its links.
struct lh_tls;

/// Admits clients with a certificate of this CA, and those with none, who may only enrol.
LH_MUST_USE struct lh_error *lh_tls_create_server(const struct lh_credentials *credentials,
                                                  struct lh_tls **tls);

/// Accepts only a certificate of this CA with the server's role.
LH_MUST_USE struct lh_error *lh_tls_create_client(const struct lh_credentials *credentials,
                                                  struct lh_tls **tls);

/// A client with no certificate, which knows the CA only by its fingerprint.
LH_MUST_USE struct lh_error *lh_tls_create_newcomer(const struct lh_fingerprint *authority,
                                                    struct lh_tls **tls);

/// Renewed credentials, for the links that begin from now on.
LH_MUST_USE struct lh_error *lh_tls_use(struct lh_tls *tls,
                                        const struct lh_credentials *credentials);

/// Whether `groups` is a list such as "X25519:P-256" that TLS 1.3 can use for its key exchange.
LH_MUST_USE struct lh_error *lh_tls_check_groups(const char *groups);

/// In place of those that the system's OpenSSL settings choose.
LH_MUST_USE struct lh_error *lh_tls_set_groups(struct lh_tls *tls, const char *groups);

void lh_tls_destroy(struct lh_tls *tls);
