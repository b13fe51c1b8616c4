// `triage`: loads counters and totals, for analysis to name each kind of growth.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_triage(const struct asking *asking,
                                           const Lh__TriageQuery *query, Lh__TriageReply **reply);
