// Holds each query to its rule, and keeps the audit log of them.
#pragma once

#include "server/api/api.h"
#include "server/api/rules.h"

typedef struct lh_error *answer_fn(const struct asking *asking, const Lh__Query *query,
                                   Lh__Answer *answer);

/// A command is logged before it begins, so one that the server dies in is not lost.
LH_MUST_USE struct lh_error *answer_audited(const struct asking *asking, const Lh__Query *query,
                                            answer_fn *handle, Lh__Answer *answer);

/// For a query too malformed to be asked: refuses it, on record, if the caller lacks the role.
LH_MUST_USE struct lh_error *check_unread_query(const struct asking *asking,
                                                const struct rule *rule);

LH_MUST_USE struct lh_error *answer_audit(const struct asking *asking, const Lh__AuditQuery *query,
                                          Lh__AuditReply **reply);
