// The processes that agents have reported, and those of imports.h.
//
// Managed snapshots are rare, and native ones come each interval, so in one history each would show
// the other's heap as empty. A process's types therefore have a record of their own, which ends
// with it. Only store_list_histories lists those.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"
#include "server/store/store.h"

enum { STORE_MOST_SERVICE_BYTES = 512 };

/// Where a process's stream of snapshots has got to.
struct process_tail {
    int64_t id; // 0 if the process is unknown
    char service[STORE_MOST_SERVICE_BYTES + 1];
    bool has_snapshot;
    int64_t age_ms, keyframe_age_ms, row_count;
};

/// For a statement's FROM, after the table of processes.
#define AND_TAIL " LEFT JOIN tail ON tail.process = id "

LH_MUST_USE struct lh_error *store_find_tail(struct transaction *tx, const char *node, uint64_t key,
                                             struct process_tail *tail);

/// Saves store_find_tail a round trip. That must follow, before anything changes the process.
LH_MUST_USE struct lh_error *store_expect_tail(struct transaction *tx, const char *node,
                                               uint64_t key);

enum file_fact {
    FILE_COUNTS_FREES = 1,
    FILE_REPORTS_END = 2,
    FILE_SAYS_ENDED = 4,
    FILE_HAS_FINAL = 8,
};

/// What is known of an imported process; zeroed for an agent's, but for the origin of types.
struct process_file {
    unsigned facts;
    int64_t first_unix_ms, last_unix_ms; // of its snapshots and samples
    int64_t origin_unix_ms;              // to take off its snapshots' stored ages
};

struct stored_process {
    int64_t id;
    bool is_of_types;
    int64_t owner_id; // the process whose types it holds; otherwise, or if that is gone, `id`
    Lh__Process shown;
    const char *boot;
    char **labels;
    size_t label_count;
    int64_t observed_since_unix_ms;
    int64_t last_snapshot_unix_ms, last_row_count; // 0 if it has none
    int64_t node_number;
    uint64_t unposted; // its node's; unless 0, the sizes may be old until store_refresh_sizes
    struct process_file file;
};

typedef LH_VECTOR(struct stored_process) stored_processes;

/// Those that match and lived in the time range; with `running_only`, at its end. In order of
/// service, node and pid, and of one pid the newest first.
LH_MUST_USE struct lh_error *store_list_processes(struct transaction *tx, struct lh_arena *arena,
                                                  const Lh__Selection *select, bool running_only,
                                                  stored_processes *list);

/// The same, but only those that have the probe or were meant to, which in a fleet are few.
LH_MUST_USE struct lh_error *store_list_watched(struct transaction *tx, struct lh_arena *arena,
                                                const Lh__Selection *select, bool running_only,
                                                stored_processes *list);

/// As one of those two, with the records of types among them.
LH_MUST_USE struct lh_error *store_list_histories(struct transaction *tx, struct lh_arena *arena,
                                                  const Lh__Selection *select, bool running_only,
                                                  bool watched_only, stored_processes *list);

/// The running processes whose runtime gives no counters, with like reasons together.
LH_MUST_USE struct lh_error *
store_list_without_counters(struct transaction *tx, struct lh_arena *arena, stored_processes *list);

/// Keeps only the imported ones, or only the others.
void stored_processes_keep(stored_processes *list, bool imported);

/// Whether there are some, and no others.
bool stored_processes_are_imported(const stored_processes *list);

/// A list of one.
LH_MUST_USE struct lh_error *store_get_process(struct transaction *tx, struct lh_arena *arena,
                                               int64_t id, stored_processes *list);

/// Up to `most` watched services' names, in order, with ", " between them. "" if there is none.
LH_MUST_USE struct lh_error *store_list_services(struct transaction *tx, struct lh_arena *arena,
                                                 int64_t most, char **services);

typedef LH_VECTOR(const char *) service_names;

/// The services that run, with the probe or not, the largest first.
LH_MUST_USE struct lh_error *store_list_running_services(struct transaction *tx,
                                                         struct lh_arena *arena, int64_t most,
                                                         service_names *services);
