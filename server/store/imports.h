// Processes, nodes and snapshots that came from files. They lie in the tables of agents' ones, and
// the same queries read them. An imported process has a `file_key` in place of a `key`, so neither
// kind of writer can reach the other's rows. All of these need store_begin_write.
//
// Every imported snapshot is a keyframe, so that one can later go between any two. Where a file
// does not say when observation began, a snapshot's stored age is its time. The process's
// `origin_ms`, which an earlier snapshot lowers, is taken off when it is read.
#pragma once

#include "proto/import.h"
#include "server/store/snapshots.h"

/// `*has_agent` is set, and nothing changes, if an agent has joined under the name.
LH_MUST_USE struct lh_error *store_add_imported_node(struct transaction *tx, const char *name,
                                                     bool *has_agent);

/// For a node with no agent that has been given more. Retention leaves it alone until then.
LH_MUST_USE struct lh_error *store_touch_imported_node(struct transaction *tx,
                                                       const Lh__FileNode *node,
                                                       int64_t now_unix_ms, int64_t due_unix_ms);

struct file_process {
    const Lh__FileProcess *given; // with a node
    uint64_t key;
    struct time_range times; // of its snapshots and samples
    int64_t origin_unix_ms;
    Lh__Mode mode; // OFF if it has no snapshots
    bool has_final;
};

static inline const char *service_of(const Lh__FileProcess *process)
{
    return process->service ? process->service : LH_IMPORT_UNNAMED;
}

/// Such a process is observed since its first sample, so that differs from one log to the next.
static inline bool is_counter_log(const Lh__FileProcess *process)
{
    return !process->n_snapshots && process->observed_since_unix_ms;
}

/// Whether its node's agent has reported this very process.
LH_MUST_USE struct lh_error *store_has_from_agent(struct transaction *tx,
                                                  const Lh__FileProcess *process, bool *has);

struct imported_process {
    int64_t id;
    const char *service;
    bool is_new;
};

/// By its key. Leaves `id` 0 if there is none.
LH_MUST_USE struct lh_error *store_find_imported(struct transaction *tx, struct lh_arena *arena,
                                                 const struct file_process *process,
                                                 struct imported_process *stored);

LH_MUST_USE struct lh_error *store_add_imported(struct transaction *tx,
                                                const struct file_process *process,
                                                struct imported_process *stored);

typedef LH_VECTOR(int64_t) imported_ids;

/// The stored logs of counters that this one may be more of, the likeliest first: those of its name
/// and pid that overlap it, or that it precedes or follows with no end or start between them.
LH_MUST_USE struct lh_error *store_list_kindred_logs(struct transaction *tx, struct lh_arena *arena,
                                                     const struct file_process *process,
                                                     imported_ids *ids);

/// For one that has been given more: takes in what the file says of it. Retention leaves it alone
/// until `due_unix_ms`, and then starts afresh.
LH_MUST_USE struct lh_error *store_touch_imported(struct transaction *tx, int64_t id,
                                                  const struct file_process *process,
                                                  int64_t due_unix_ms);

/// Works out which of a service's imported processes on a node have ended, by the rule for files:
/// those that say so, and those after whose last snapshot another started.
LH_MUST_USE struct lh_error *store_settle_imported_ends(struct transaction *tx, const char *node,
                                                        const char *service);

struct file_snapshot {
    struct lh_delta_summary summary; // without its stacks
    struct lh_bytes stored;          // compressed
};

enum import_outcome {
    IMPORT_ADDED,
    IMPORT_KNOWN,
    IMPORT_RENAMED, // known by its totals: names depend on the binaries that the importer had
    IMPORT_CLASHES,
};

/// `*id` is that of the snapshot of this age, whichever the outcome.
LH_MUST_USE struct lh_error *store_import_snapshot(struct transaction *tx,
                                                   const struct imported_process *process,
                                                   const struct file_snapshot *snapshot,
                                                   int64_t *id, enum import_outcome *outcome);
