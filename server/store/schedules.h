// Schedules, and their reports. A report that is pending is the stored intent to run.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

enum {
    STORE_MAX_SCHEDULES = 100,
    STORE_MAX_REPORTS_OF_A_SCHEDULE = 100,
    STORE_MAX_REPORTS = 10000
};

typedef LH_VECTOR(Lh__StoredSchedule *) stored_schedules;

/// In order of name.
LH_MUST_USE struct lh_error *store_list_schedules(struct transaction *tx, struct lh_arena *arena,
                                                  stored_schedules *list);

/// NULL if there is none of that name.
LH_MUST_USE struct lh_error *store_find_schedule(struct transaction *tx, struct lh_arena *arena,
                                                 const char *name, Lh__StoredSchedule **stored);
LH_MUST_USE struct lh_error *store_put_schedule(struct transaction *tx,
                                                const Lh__StoredSchedule *stored);

/// With its pending runs. Its reports stay.
LH_MUST_USE struct lh_error *store_remove_schedule(struct transaction *tx, const char *name);

/// `*is_first` is true once in the life of a store.
LH_MUST_USE struct lh_error *store_claim_default_schedule(struct transaction *tx, bool *is_first);

/// The report that the schedule's next run compares with, or NULL. It outlasts the list of reports.
LH_MUST_USE struct lh_error *store_get_baseline(struct transaction *tx, struct lh_arena *arena,
                                                const char *name, Lh__ScheduleReport **report);

struct pending_run {
    int64_t id; // its report's; 0 for none
    const char *schedule;
    Lh__ScheduleReport__Cause cause;
    int64_t due_unix_ms;
    int64_t attempts; // begun so far
};

/// Sets `run->id`. A pending run of the schedule serves instead: any for a run that is due, and for
/// a request one that has not begun, so that its snapshots follow the request.
LH_MUST_USE struct lh_error *store_queue_run(struct transaction *tx, struct pending_run *run);

/// The oldest of those tried least.
LH_MUST_USE struct lh_error *store_next_run(struct transaction *tx, struct lh_arena *arena,
                                            struct pending_run *run);
LH_MUST_USE struct lh_error *store_set_attempts(struct transaction *tx, int64_t id,
                                                int64_t attempts);

/// Stores the report, as the baseline too if it is done, and drops the oldest. It does nothing, and
/// `*was_pending` is false, if the run was finished or removed meanwhile.
LH_MUST_USE struct lh_error *store_finish_run(struct transaction *tx, int64_t id,
                                              const Lh__ScheduleReport *report, bool *was_pending);

/// A report with only what is known of a run beforehand. NULL if there is no memory.
Lh__ScheduleReport *pending_run_report(struct lh_arena *arena, const struct pending_run *run);

/// NULL if there is none.
LH_MUST_USE struct lh_error *store_find_report(struct transaction *tx, struct lh_arena *arena,
                                               int64_t id, Lh__ScheduleReport **report);

/// The finished ones.
LH_MUST_USE struct lh_error *store_list_reports(struct transaction *tx, struct lh_arena *arena,
                                                const Lh__ScheduleReportsQuery *query,
                                                Lh__ScheduleReportsReply *reply);
