// `symbols add`. An upload's state is in the store, so any server can take any of its queries.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_symbols_offer(const struct asking *asking,
                                                  const Lh__SymbolsOfferQuery *query,
                                                  Lh__SymbolsOfferReply **reply);

LH_MUST_USE struct lh_error *answer_symbols_piece(const struct asking *asking,
                                                  const Lh__SymbolsPieceQuery *query,
                                                  Lh__SymbolsPieceReply **reply);

LH_MUST_USE struct lh_error *answer_symbols_add(const struct asking *asking,
                                                const Lh__SymbolsAddQuery *query,
                                                Lh__AddedFile **reply);

LH_MUST_USE struct lh_error *answer_symbols_wait(const struct asking *asking,
                                                 Lh__SymbolsWaitReply **reply);
