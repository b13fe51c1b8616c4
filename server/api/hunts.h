// `hunt list`, `watch`, `report` and `stop`. They read and write the store; the job does the rest.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_hunt_list(const struct asking *asking,
                                              const Lh__HuntListQuery *query,
                                              Lh__HuntListReply **reply);

LH_MUST_USE struct lh_error *answer_hunt_watch(const struct asking *asking,
                                               const Lh__HuntWatchQuery *query,
                                               Lh__HuntWatchReply **reply);

LH_MUST_USE struct lh_error *answer_hunt_report(const struct asking *asking,
                                                const Lh__HuntReportQuery *query,
                                                Lh__HuntReport **reply);

LH_MUST_USE struct lh_error *answer_hunt_stop(const struct asking *asking,
                                              const Lh__HuntStopQuery *query,
                                              Lh__HuntStopReply **reply);
