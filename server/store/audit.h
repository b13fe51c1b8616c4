// The audit log. It is four series, each bounded by itself, so that nobody can push an operator's
// commands out of it by being refused or by renewing, and no busy job can.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

enum { AUDIT_KEPT_PER_SERIES = 100000 };

enum audit_series { AUDIT_COMMANDS, AUDIT_JOBS, AUDIT_CERTIFICATES, AUDIT_REFUSALS };

struct audit_place {
    enum audit_series series;
    int64_t number; // from 1
};

/// Sets `place->number`, and forgets what is then more than `kept` entries back in the series.
LH_MUST_USE struct lh_error *store_add_audit(struct transaction *tx, const Lh__AuditEntry *entry,
                                             int64_t kept, struct audit_place *place);

/// Replaces the outcome and the result.
LH_MUST_USE struct lh_error *store_conclude_audit(struct transaction *tx, struct audit_place place,
                                                  const Lh__AuditEntry *entry);

LH_MUST_USE struct lh_error *store_list_audit(struct transaction *tx, struct lh_arena *arena,
                                              const Lh__AuditQuery *query, Lh__AuditReply *list);
