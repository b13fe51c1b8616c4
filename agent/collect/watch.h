// One program image of one process, with the ledger that it writes.
#pragma once

#include "agent/collect/counters/meter.h"
#include "agent/collect/coverage.h"
#include "agent/collect/ledger_reader.h"
#include "agent/collect/memfd.h"
#include "agent/collect/modules.h"
#include "agent/collect/observation.h"

/// A ledger that has been opened, whether or not it makes sense.
struct opened_ledger {
    struct ledger_reader *reader; // NULL if it makes none
    int fd;                       // the reader's
    struct memfd_facts file;
    int number;                 // of the process's own descriptor for it, or -1
    struct module_set *modules; // borrowed from the watch that takes it
};

/// Takes `fd`, of which `file` is true. After a failure of the reader `*ledger` is still set.
LH_MUST_USE struct lh_error *opened_ledger_create(int fd, struct memfd_facts file,
                                                  struct opened_ledger **ledger);
void opened_ledger_destroy(struct opened_ledger *ledger);

enum watch_fate {
    WATCH_RUNNING,
    WATCH_ENDED,    // with its process
    WATCH_REPLACED, // by an exec
};

struct watch {
    struct process process;
    struct ledger_identity identity; // made up, if the ledger had none
    struct opened_ledger *ledger;
    struct module_set *modules;
    struct perf_map *perf_map;
    enum watch_fate fate;
    Lh__Mode mode;
    char fault[200]; // why it cannot be seen; empty if it can
    int64_t last_age_ms;
    size_t most_rows;
    struct coverage coverage;
    struct gauge gauge;
    struct ending ending; // once `is_explained`
    bool is_explained;
    uint64_t former_key; // 0 for none; see ProcessReport

    // For the collector.
    int64_t due_boot_ms;
    int64_t order_ends_boot_ms; // kept here, as a process could hurry the agent with its ledger's
    bool is_followed;           // its pidfd wakes the collector
    bool is_admitted;           // it is reported; see crowd.h
    bool is_finished;           // its end has been told
    bool is_asked_in_depth;     // for its next counters
    size_t charged_bytes;
};

/// Takes `process` and `ledger`, even if there is no memory and it gives NULL.
LH_MUST_USE struct watch *watch_create(struct modules *modules, struct meter *meter,
                                       struct process process, struct opened_ledger *ledger);
void watch_destroy(struct watch *watch);

/// Takes a later generation of its ledger.
void watch_replace_ledger(struct watch *watch, struct opened_ledger *ledger);

/// Stops reading the ledger for good, to free what that holds.
void watch_drop_reader(struct watch *watch);

enum memfd_hold watch_hold(struct watch *watch);
bool watch_is_superseded(struct watch *watch);

/// About how much memory would be freed without it.
size_t watch_held_bytes(const struct watch *watch);

/// It must still have a reader. `snapshot` is as for ledger_read_snapshot.
LH_MUST_USE struct lh_error *watch_read(struct watch *watch, struct compact_snapshot *snapshot);

/// Puts the snapshot together with all else that is known now. Without one, coverage is none.
LH_MUST_USE struct lh_error *watch_describe(struct watch *watch,
                                            const struct compact_snapshot *snapshot,
                                            struct lh_arena *arena,
                                            struct observation *observation);

/// A stack of one of its snapshots, for the server.
LH_MUST_USE struct lh_error *watch_read_stack(struct watch *watch, struct lh_arena *arena,
                                              uint64_t id, struct lh_raw_stack *stack);
