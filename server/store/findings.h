// The findings that have been given ids. The table is bounded: those not seen for longest go first,
// but none that is tracked or muted.
#pragma once

#include "proto/known_finding.h"
#include "server/store/store.h"

enum { STORE_MAX_FINDINGS = 50000, STORE_MAX_FINDINGS_OF_A_SERVICE = 2000 };

/// Appends a service's, oldest first.
LH_MUST_USE struct lh_error *store_findings_of(struct transaction *tx, struct lh_arena *arena,
                                               const char *service, lh_known_findings *findings);

/// Appends those whose ids begin with these lower-case hex digits, without their marks.
LH_MUST_USE struct lh_error *store_findings_like(struct transaction *tx, struct lh_arena *arena,
                                                 const char *prefix, lh_known_findings *findings);

/// Adds every id as a key.
LH_MUST_USE struct lh_error *store_finding_ids(struct transaction *tx, struct lh_map *ids);

/// Saves those that have changed. To make room it drops none that was seen from `keep_from_unix_ms`
/// on.
LH_MUST_USE struct lh_error *store_save_findings(struct transaction *tx,
                                                 const lh_known_findings *findings,
                                                 int64_t keep_from_unix_ms);
