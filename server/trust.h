// The server's own CA, made on its first start, and the credentials that it issues to itself.
#pragma once

#include "proto/certificate.h"
#include "proto/credentials.h"
#include "server/store/store.h"

LH_MUST_USE struct lh_error *trust_load_authority(struct store *store, struct lh_arena *arena,
                                                  struct lh_authority *authority);

/// A new key with its certificate. `credentials->server` is left alone.
LH_MUST_USE struct lh_error *trust_issue(struct lh_arena *arena,
                                         const struct lh_authority *authority,
                                         const struct lh_identity *to,
                                         struct lh_credentials *credentials);
