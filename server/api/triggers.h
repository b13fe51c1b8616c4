// `trigger add`, `list` and `remove`.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_trigger_add(const struct asking *asking,
                                                const Lh__TriggerAddQuery *query,
                                                Lh__TriggerAddReply **reply);
LH_MUST_USE struct lh_error *answer_trigger_list(const struct asking *asking,
                                                 const Lh__TriggerListQuery *query,
                                                 Lh__TriggerListReply **reply);
LH_MUST_USE struct lh_error *answer_trigger_remove(const struct asking *asking,
                                                   const Lh__TriggerRemoveQuery *query,
                                                   Lh__TriggerRemoveReply **reply);
