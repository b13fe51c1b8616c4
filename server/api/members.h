// Who has access, and taking it away.
#pragma once

#include "server/api/api.h"

/// The operator whose credentials a server keeps in its state folder.
#define FIRST_OPERATOR "admin"

LH_MUST_USE struct lh_error *answer_access_list(const struct asking *asking,
                                                const Lh__AccessListQuery *query,
                                                Lh__AccessListReply **reply);

LH_MUST_USE struct lh_error *answer_access_revoke(const struct asking *asking,
                                                  const Lh__AccessRevokeQuery *query,
                                                  Lh__AccessRevokeReply **reply);
