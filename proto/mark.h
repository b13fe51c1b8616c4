// The extension that marks a certificate as one that a leakhound server issued. An operator's own
// CA signs other things too, and a subject alone could come from any of them.
#pragma once

#include <openssl/x509.h>

#include "proto/certificate.h"

struct lh_mark {
    uint64_t fleet;
    int64_t joined_unix_ms;
};

/// Under an operator's CA the mark is critical, so that the CA's other users refuse the
/// certificate.
LH_MUST_USE bool lh_mark_add(X509 *certificate, struct lh_mark mark);

/// False if the certificate has none.
LH_MUST_USE bool lh_mark_read(const X509 *certificate, struct lh_mark *mark);

struct lh_term lh_x509_term(const X509 *certificate);

int64_t lh_asn1_unix_ms(const ASN1_TIME *time);
