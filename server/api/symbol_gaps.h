// `symbols missing`: the modules whose frames could say more, and what would mend each.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_symbols_missing(const struct asking *asking,
                                                    const Lh__SymbolsMissingQuery *query,
                                                    Lh__SymbolsMissingReply **reply);
