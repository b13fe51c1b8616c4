// Holds each query to its rule, and keeps the audit log of them.
#pragma once

#include "server/api/api.h"

typedef struct lh_error *answer_fn(const struct asking *asking, const Lh__Query *query,
                                   Lh__Answer *answer);

/// A command is logged before it begins, so one that the server dies in is not lost.
LH_MUST_USE struct lh_error *answer_audited(const struct asking *asking, const Lh__Query *query,
                                            answer_fn *handle, Lh__Answer *answer);

LH_MUST_USE struct lh_error *answer_audit(const struct asking *asking, const Lh__AuditQuery *query,
                                          Lh__AuditReply **reply);
