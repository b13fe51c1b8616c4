// Whether a running process's memory is lost, or who holds it. The plan comes first, so that a
// person can be told of the pause before it begins.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_why_plan(const struct asking *asking,
                                             const Lh__WhyPlanQuery *query,
                                             Lh__WhyPlanReply **reply);

LH_MUST_USE struct lh_error *answer_why(const struct asking *asking, const Lh__WhyQuery *query,
                                        Lh__WhyReply **reply);

/// What the latest `why` of a finding said. It pauses nothing.
LH_MUST_USE struct lh_error *answer_why_last(const struct asking *asking,
                                             const Lh__FindingIdQuery *query,
                                             Lh__WhyLastReply **reply);
