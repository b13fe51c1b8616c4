// Stored snapshots, as a file of any format that there is a writer for.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_export(const struct asking *asking,
                                           const Lh__ExportQuery *query, Lh__ExportReply **reply);
