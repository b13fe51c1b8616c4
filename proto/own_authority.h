// A CA that an operator supplies, checked before the server relies on it.
#pragma once

#include "proto/certificate.h"

/// The certificate's file holds the issuing CA, and then any of the chain above it. Only the
/// issuing CA is trusted; the chain is checked here.
/// Sets the authority's certificate and key, and leaves the rest alone.
LH_MUST_USE struct lh_error *lh_own_authority_load(struct lh_arena *arena,
                                                   const char *certificate_path,
                                                   const char *key_path, int64_t now_unix_ms,
                                                   struct lh_authority *authority);
