// `notify`: the receivers of notifications. No reply holds more of a URL than its origin.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_notify_add(const struct asking *asking,
                                               const Lh__NotifyAddQuery *query,
                                               Lh__NotifyAddReply **reply);
LH_MUST_USE struct lh_error *answer_notify_list(const struct asking *asking,
                                                Lh__NotifyListReply **reply);

/// Posts from the caller's thread, past the queue and its back-off.
LH_MUST_USE struct lh_error *answer_notify_test(const struct asking *asking,
                                                const Lh__NotifyTestQuery *query,
                                                Lh__NotifyTestReply **reply);
LH_MUST_USE struct lh_error *answer_notify_remove(const struct asking *asking,
                                                  const Lh__NotifyRemoveQuery *query,
                                                  Lh__NotifyRemoveReply **reply);

/// Every receiver, as anyone may see it.
LH_MUST_USE struct lh_error *list_receivers(struct transaction *tx, struct lh_arena *arena,
                                            Lh__NotifyListReply *list);
