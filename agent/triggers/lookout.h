// Runs the node's triggers: it shows the sentry the collector's processes, takes the snapshot of
// each firing, and keeps triggers, rests and unacknowledged firings in a file. Like the collector,
// it has no loop of its own. One thread.
#pragma once

#include "agent/collect/collector.h"

enum { LOOKOUT_MOST_UNACKNOWLEDGED = 128 }; // firings; beyond it the oldest is not sent again

struct lookout;

struct lookout_config {
    const char *state_folder;
    struct collector *collector;
    /// Queues a report that has only a holding and firings, after all that was observed before.
    void (*report)(void *owner, const Lh__Report *news);
    /// Unless it fails, lookout_conclude_dump is to follow.
    struct lh_error *(*start_dump)(void *owner, const Lh__Trigger *trigger, int64_t pid,
                                   const char *name);
    const char *dump_refusal; // NULL if the node allows dumps; must outlive the lookout
    void *owner;
};

/// Loads the file; one that is damaged only costs a warning. Destroy `*lookout` after a failure
/// too.
LH_MUST_USE struct lh_error *lookout_create(const struct lookout_config *config,
                                            struct lookout **lookout);
void lookout_destroy(struct lookout *lookout);

/// Replaces the triggers, and reports what it now holds. After a failure it holds what it did.
LH_MUST_USE struct lh_error *lookout_set(struct lookout *lookout, const Lh__TriggerSet *sent);

/// Judges its triggers again if that changes, and reports what it now holds.
void lookout_set_dump_refusal(struct lookout *lookout, const char *dump_refusal);

/// INT64_MAX while it has no triggers.
int64_t lookout_due_boot_ms(const struct lookout *lookout);

/// Does nothing before its time. True if a trigger fired.
bool lookout_work(struct lookout *lookout);

/// A firing that takes a dump is reported only now. `failure` is NULL if the dump is ready.
void lookout_conclude_dump(struct lookout *lookout, const char *name, const char *failure);

/// Reports what it holds, and each firing that may not have reached the server.
void lookout_report_all(struct lookout *lookout);

void lookout_acknowledge(struct lookout *lookout, const Lh__Ack *ack);
