// Finds the processes that are addressed to this agent. It observes a probed one when it is first
// seen, on its cadence, on request and when it ends, and leaves the others to the census. It has no
// loop of its own: call collector_work when its descriptor is readable or its time has come.
// One thread.
#pragma once

#include "agent/collect/cadence.h"
#include "agent/collect/crowd.h"
#include "agent/collect/modules.h"
#include "agent/collect/observation.h"
#include "agent/collect/resident.h"
#include "agent/collect/target.h"

struct collector;

/// What it points to must outlive the collector.
struct collector_config {
    const uint64_t *addressees; // see rendezvous.h
    size_t addressee_count;
    struct cadence cadence;
    struct modules *modules;
    observed_fn *observed; // may call collector_read_stack, and nothing else of the collector
    node_observed_fn *node_observed;
    left_out_fn *left_out; // NULL to report every process
    int64_t brief_processes;
    bool reads_dotnet_counters;
    void *owner;
};

/// Starts to listen for offers. Destroy `*collector` after a failure too.
LH_MUST_USE struct lh_error *collector_create(const struct collector_config *config,
                                              struct collector **collector);
void collector_destroy(struct collector *collector);

/// What is due later than the new intervals allow is brought forward.
void collector_set_pace(struct collector *collector, int64_t interval_ms, int64_t first_interval_ms,
                        int64_t brief_processes);

int collector_fd(const struct collector *collector);
int64_t collector_due_boot_ms(const struct collector *collector);

/// Takes offers, notices ends, and scans and observes what is due.
void collector_work(struct collector *collector);

/// Before stopping; otherwise it is done each interval.
void collector_tell_left_out(struct collector *collector);

/// Visits the running processes that it knows, probed or not, and reads nothing.
void collector_visit(const struct collector *collector, resident_fn *visitor, void *context);

/// Rises whenever a visit would show a new process.
uint64_t collector_arrivals(const struct collector *collector);

typedef LH_VECTOR(Lh__SnapshotTaken) snapshots_taken;

/// Catches up with all that has started or ended, and snapshots the running processes that match.
/// Those with no ledger are reported, but not listed. It fails only if some match and none of them
/// can be read.
LH_MUST_USE struct lh_error *collector_snapshot(struct collector *collector,
                                                const Lh__SnapshotCommand *which,
                                                struct lh_arena *arena, snapshots_taken *taken);

/// A .NET runtime sends counters in its own time. This says whether any that has been sampled since
/// then is yet to send newer ones; collector_awaits_counters is then true until all have.
bool collector_ask_fresh_counters(struct collector *collector, int64_t since_boot_ms);
bool collector_awaits_counters(const struct collector *collector);

/// Catches up as collector_snapshot does, and lists this agent's running processes that match, with
/// or without a probe. A pid finds its process whomever that is addressed to.
LH_MUST_USE struct lh_error *collector_list(struct collector *collector,
                                            const Lh__SnapshotCommand *which,
                                            struct lh_arena *arena, targets *found);

/// Gives an order to the probe in process `pid`, and observes the process at once, with the mode
/// that the order sets. With no order it only observes, as after an injection. It takes the process
/// even from another address. LH_NOT_FOUND if that has no ledger.
LH_MUST_USE struct lh_error *collector_order(struct collector *collector, pid_t pid,
                                             const struct ledger_order *order);

/// LH_NOT_FOUND unless a snapshot of that process had the stack.
LH_MUST_USE struct lh_error *collector_read_stack(struct collector *collector, uint64_t key,
                                                  struct lh_arena *arena, uint64_t id,
                                                  struct lh_raw_stack *stack);

/// An ended process's ledger is kept, for its stacks, until this is called.
void collector_forget(struct collector *collector, uint64_t key);
