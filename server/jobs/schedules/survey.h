// Who took part in a run: its services, the processes that it saw, and the nodes that it missed.
#pragma once

#include "server/jobs/schedules/standing.h"
#include "server/store/processes.h"

struct survey {
    const Lh__ScheduleReport *previous; // may be NULL
    const Lh__SnapshotReply *snapshots;
    const Lh__SnapshotReply *types; // NULL if the run took no managed snapshots
    const Lh__NodesReply *nodes;
    stored_processes processes; // in the store's order; those that ran since the previous run

    LH_VECTOR(struct witness) witnesses;
};

/// Fills in the survey's witnesses, and the report's services and missing nodes.
LH_MUST_USE struct lh_error *survey_take(struct lh_arena *arena, struct survey *survey,
                                         Lh__ScheduleReport *report);

/// NULL if the report is, or lacks the service.
const Lh__ReportedService *survey_find_service(const Lh__ScheduleReport *report, const char *name);
