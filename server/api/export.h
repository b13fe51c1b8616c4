// Stored snapshots, as a file of any format that there is a writer for.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_export(const struct asking *asking,
                                           const Lh__ExportQuery *query, Lh__ExportReply **reply);

/// The same stacks, as a call tree.
LH_MUST_USE struct lh_error *answer_flame(const struct asking *asking, const Lh__FlameQuery *query,
                                          Lh__FlameReply **reply);
