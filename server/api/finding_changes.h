// What operators do to findings. Each change and its notification are one transaction.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_findings_ack(const struct asking *asking,
                                                 const Lh__FindingIdQuery *query,
                                                 Lh__FindingsChangeReply **reply);
LH_MUST_USE struct lh_error *answer_findings_reopen(const struct asking *asking,
                                                    const Lh__FindingIdQuery *query,
                                                    Lh__FindingsChangeReply **reply);
LH_MUST_USE struct lh_error *answer_findings_mute(const struct asking *asking,
                                                  const Lh__FindingsMuteQuery *query,
                                                  Lh__FindingsChangeReply **reply);
LH_MUST_USE struct lh_error *answer_findings_unmute(const struct asking *asking,
                                                    const Lh__FindingsUnmuteQuery *query,
                                                    Lh__FindingsChangeReply **reply);
