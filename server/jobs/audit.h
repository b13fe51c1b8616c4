// Writes the audit log. Texts are cut short, cleaned, and rid of anything like a token or URL.
// Any thread.
#pragma once

#include "server/hub/work_queue.h"
#include "server/store/audit.h"

/// Overwrites tokens and URLs in place, since people paste them where a name belongs.
void audit_blot(char *text);

/// An entry for now, which borrows from `caller`. A caller with no address is a job.
Lh__AuditEntry audit_entry(const struct caller *caller, const char *action);

/// In the transaction of what it tells of.
LH_MUST_USE struct lh_error *audit_add(struct transaction *tx, enum audit_series series,
                                       const Lh__AuditEntry *entry);

/// In a transaction of its own: adds the entry if `place->number` is 0, and otherwise concludes it.
/// If the store fails the entry goes to the server's log, since a full disk must not keep an
/// operator from dealing with it.
void audit_save(struct store *store, const Lh__AuditEntry *entry, struct audit_place *place);

/// What a job ordered from nodes.
struct audited_order {
    const char *job, *action, *details;
    size_t orders, failures;
    const char *example; // of a failure's reason
};

void audit_order(struct store *store, struct audited_order order);
