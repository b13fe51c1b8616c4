// The queries about memory: each loads the snapshots that it needs, and hands them to analysis.
#pragma once

#include "server/api/loading.h"

LH_MUST_USE struct lh_error *answer_top(const struct asking *asking, const Lh__TopQuery *query,
                                        Lh__TopReply **reply);

LH_MUST_USE struct lh_error *answer_diff(const struct asking *asking, const Lh__DiffQuery *query,
                                         Lh__DiffReply **reply);

/// What `leaks` and `show` judge.
struct load_plan verdict_plan(const Lh__Selection *select);

LH_MUST_USE struct lh_error *answer_leaks(const struct asking *asking, const Lh__LeaksQuery *query,
                                          Lh__LeaksReply **reply);

LH_MUST_USE struct lh_error *answer_export(const struct asking *asking,
                                           const Lh__ExportQuery *query, Lh__ExportReply **reply);
