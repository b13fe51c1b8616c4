// The queries that lead a person or a program to the server's HTTPS.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *check_web_is_on(const struct api *api);

LH_MUST_USE struct lh_error *answer_web_link(const struct asking *asking,
                                             const Lh__WebLinkQuery *query,
                                             Lh__WebLinkReply **answer);

LH_MUST_USE struct lh_error *answer_web_ca(const struct asking *asking, Lh__WebCaReply **answer);
