// An export as a self-contained report.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_dossier(const struct asking *asking,
                                            const Lh__ExportQuery *query, Lh__ExportReply **reply);
