// Keeps a server that forks thousands of short-lived workers from flooding the spool and the store.
// Pure.
//
// Each service has an allowance of young processes that are reported at once. Beyond it a process
// is watched in silence until it comes of age or a command names it. If it ends first it is only
// counted, unless it ended badly: each kind of bad end has an allowance of its own, so a flood of
// one kind cannot hide another.
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "proto/pb.h"

enum {
    CROWD_USUAL_ALLOWANCE = 64,
    CROWD_MOST_ALLOWANCE = 1000000000,
    CROWD_REFILL_MS = 10 * LH_HOUR_MS, // for a whole allowance
    CROWD_MOST_SERVICES = 1024,        // further ones are treated as one
};

/// Zeroed but for the first two fields, it is empty.
struct crowd {
    int64_t allowance;
    int64_t adult_age_ms;
    struct lh_map services;
};

void crowd_deinit(struct crowd *crowd);

/// For a process that has not been reported yet: whether to report it, now and from now on. Ask
/// only once after its end.
bool crowd_admits(struct crowd *crowd, const Lh__ProcessReport *process, int64_t now_unix_ms,
                  int64_t now_boot_ms);

typedef struct lh_error *left_out_fn(void *owner, const Lh__LeftOut *count);

/// Tells the counts that have risen since they were last told, and forgets quiet services.
LH_MUST_USE struct lh_error *crowd_tell(struct crowd *crowd, int64_t now_boot_ms, left_out_fn *tell,
                                        void *owner);
