// Who has access, and taking it away.
#pragma once

#include "server/api/api.h"

/// The operator whose credentials a server keeps in its state folder.
#define FIRST_OPERATOR "admin"

/// For a transaction that gives or takes access. It fails if the store has the holder's certificate
/// as revoked, which this server may not have learnt yet.
LH_MUST_USE struct lh_error *members_check_standing(struct transaction *tx,
                                                    const struct lh_identity *holder,
                                                    int64_t joined_unix_ms);

LH_MUST_USE struct lh_error *answer_access_list(const struct asking *asking,
                                                const Lh__AccessListQuery *query,
                                                Lh__AccessListReply **reply);

LH_MUST_USE struct lh_error *answer_access_revoke(const struct asking *asking,
                                                  const Lh__AccessRevokeQuery *query,
                                                  Lh__AccessRevokeReply **reply);
