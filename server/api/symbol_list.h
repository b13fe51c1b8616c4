// `symbols list`: the stored files, by build.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_symbols_list(const struct asking *asking,
                                                 const Lh__SymbolsListQuery *query,
                                                 Lh__SymbolsListReply **reply);
