// When each service is judged. Pure, and safe to lose: after a start, all are judged once.
//
// A service is due when it has a new snapshot for each process that it had, so the pace is that of
// its data. If they do not come, it is due at ever longer gaps, which shows that it fell silent.
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/map.h"

enum { PACE_CPU_PERCENT = 5 };

struct paced_service {
    int64_t fresh_snapshots, round_snapshots;
    int64_t judged_ms, gap_ms; // 0 before its first judgement
    bool is_followed;          // it has live findings
    char name[];
};

/// Zeroed, it is empty. Times are of a clock that never steps.
struct pace {
    struct lh_map services;
    int64_t rest_until_ms;
};

void pace_deinit(struct pace *pace);

LH_MUST_USE struct lh_error *pace_add_snapshots(struct pace *pace, const char *service,
                                                int64_t count);

/// Makes those due that have live findings.
void pace_hasten_followed(struct pace *pace);

/// Of the services that are due, the one judged longest ago; NULL if none is, or while resting.
struct paced_service *pace_next(const struct pace *pace, int64_t now_ms);

struct judgement_cost {
    int64_t cpu_us, sampled_processes;
    bool is_followed;
};

void pace_judged(struct pace *pace, struct paced_service *service, struct judgement_cost cost,
                 int64_t now_ms);
