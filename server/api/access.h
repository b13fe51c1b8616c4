// The tokens that let nodes and people in.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_token(const struct asking *asking, const Lh__TokenQuery *query,
                                          Lh__TokenReply **reply);

LH_MUST_USE struct lh_error *answer_token_list(const struct asking *asking,
                                               Lh__TokenListReply **reply);

LH_MUST_USE struct lh_error *answer_token_revoke(const struct asking *asking,
                                                 const Lh__TokenRevokeQuery *query,
                                                 Lh__TokenInfo **reply);
