// Exchanging a certificate that still works for a later one, with a new key. The old one stays
// valid until its own end, so a crash at any point leaves credentials that work.
#pragma once

#include "proto/certificate.h"
#include "proto/credentials.h"
#include "proto/pb.h"

/// A time between a third and a half of the certificate's life. It follows from the certificate, so
/// nodes that joined together do not renew together.
int64_t lh_renewal_due_unix_ms(const char *certificate, struct lh_term term);

/// LH_DENIED, with what to do, once the certificate has expired.
LH_MUST_USE struct lh_error *lh_renewal_check_in_time(const struct lh_credentials *credentials,
                                                      int64_t now_unix_ms);

/// Makes the new key, and the envelope that asks for its certificate.
LH_MUST_USE struct lh_error *lh_renewal_begin(struct lh_arena *arena, char **key,
                                              Lh__Envelope *request);

/// Checks the server's answer, and replaces the certificates and key of `credentials`.
LH_MUST_USE struct lh_error *lh_renewal_finish(struct lh_arena *arena, const char *key,
                                               const Lh__Envelope *answer,
                                               struct lh_credentials *credentials);
