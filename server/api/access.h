// Letting nodes and people in: tokens, and certificates in exchange for them.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_token(const struct asking *asking, const Lh__TokenQuery *query,
                                          Lh__TokenReply **reply);

/// A refusal uses nothing up.
LH_MUST_USE struct lh_error *enrol(const struct api *api, struct lh_arena *arena,
                                   const Lh__Enrol *request, char **certificate);
