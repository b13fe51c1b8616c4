// The bystanders: processes that have no watch. It reports those that are this agent's, with their
// counters and the reason why they are not seen, once they have lived long enough to matter.
//
// A glance tries the pids given out since the last, and reads only the processes that are new or
// have come of age. A count goes through all of /proc, and also reads one line of each of the
// others that has run, to notice an exec or a change in size. An end is noticed at once, for as
// many as there are descriptors to spare.
#pragma once

#include "agent/collect/resident.h"
#include "agent/collect/roster.h"
#include "agent/collect/scanner.h"

/// Zeroed but for its first six fields, it is ready for census_start.
struct census {
    const struct roster *roster;
    int64_t interval_ms;
    observed_fn *observed;
    void *owner;
    size_t spare_descriptors;
    int epoll; // of the pidfds; -1 until it starts
    uint64_t boot_hash;
    struct lh_map bystanders; // by pid
    struct quota quota;       // of those reported
    uint32_t walk;
    pid_t latest_pid;  // before that walk
    uint64_t arrivals; // the processes that have been found to be this agent's
};

LH_MUST_USE struct lh_error *census_start(struct census *census);
void census_deinit(struct census *census);

/// Reports the ends that have made `epoll` readable.
void census_take_ends(struct census *census);

/// Whether one of this agent's is on its way out.
bool census_has_dying(const struct census *census);

LH_MUST_USE struct lh_error *census_glance(struct census *census, int64_t now_boot_ms);

/// `scanner` has walked since the last glance or count, which spares this one most of its system
/// calls. `asked` is NULL but for a command. What that names is reported at once, however young.
LH_MUST_USE struct lh_error *census_count(struct census *census, const struct scanner *scanner,
                                          const Lh__SnapshotCommand *asked, int64_t now_boot_ms);

/// Visits those that are this agent's, reported or not.
void census_visit(const struct census *census, resident_fn *visitor, void *context);

bool census_has_reported(const struct census *census, pid_t pid);

/// Gives up the process of a new watch. The result is the key that its image may have been reported
/// under, by this agent or an earlier one; or 0.
uint64_t census_hand_over(struct census *census, const struct watch *watch);
