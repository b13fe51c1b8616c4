// This server's copy of the store's revocations, so that checking a connection costs one look-up.
// Any thread.
#pragma once

#include <stdint.h>

#include "proto/identity.h"

struct revocations;

LH_MUST_USE struct lh_error *revocations_create(struct revocations **revocations);
void revocations_destroy(struct revocations *revocations);

/// Voids the certificates of `who` that stem from joining at or before this time.
LH_MUST_USE struct lh_error *revocations_add(struct revocations *revocations,
                                             const struct lh_identity *who, int64_t until_unix_ms);

/// Rises with each addition, so that whoever has checked need not check again until it does.
uint64_t revocations_edition(struct revocations *revocations);

/// 0 if nothing of `who` is void.
int64_t revocations_void_until(struct revocations *revocations, const struct lh_identity *who);

/// What the holder of a void certificate is told.
LH_MUST_USE struct lh_error *revocation_error(const struct lh_identity *who);
