// One finding's evidence.
#pragma once

#include "server/analysis/leaks.h"
#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_show(const struct asking *asking, const Lh__ShowQuery *query,
                                         Lh__ShowReply **reply);

/// Finds a finding as `show` does, and shows the observer what lies behind it. There the finding
/// may not have its lasting id, as `*finding` has.
LH_MUST_USE struct lh_error *visit_finding(const struct asking *asking, const Lh__Selection *select,
                                           const char *id, struct leaks_observer observer,
                                           Lh__Finding **finding);

/// A finding that was fixed leaves the usual time range. Takes the error of a search for it and,
/// if `select` names no range, ends that where the finding last showed. Otherwise returns `err`.
LH_MUST_USE struct lh_error *look_back(const struct asking *asking, const char *id,
                                       struct lh_error *err, Lh__Selection *select);
