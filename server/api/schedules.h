// Schedules and their reports. Handlers only read and write the store, and wake the job.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_schedule_add(const struct asking *asking,
                                                 const Lh__ScheduleAddQuery *query,
                                                 Lh__ScheduleReply **reply);
LH_MUST_USE struct lh_error *answer_schedule_list(const struct asking *asking,
                                                  Lh__ScheduleListReply **reply);
LH_MUST_USE struct lh_error *answer_schedule_remove(const struct asking *asking,
                                                    const Lh__ScheduleNameQuery *query,
                                                    Lh__ScheduleReply **reply);

/// Queues a run. Its report is pending unless the run is quick.
LH_MUST_USE struct lh_error *answer_schedule_run(const struct asking *asking,
                                                 const Lh__ScheduleNameQuery *query,
                                                 Lh__ScheduleReport **reply);
LH_MUST_USE struct lh_error *answer_schedule_reports(const struct asking *asking,
                                                     const Lh__ScheduleReportsQuery *query,
                                                     Lh__ScheduleReportsReply **reply);
LH_MUST_USE struct lh_error *answer_schedule_report(const struct asking *asking,
                                                    const Lh__ScheduleReportQuery *query,
                                                    Lh__ScheduleReport **reply);
