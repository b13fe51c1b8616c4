// Where the samples of processes wait. Put straight beside its process's others, each would rewrite
// a page. So those of one report share a row, a bundle, and a node's bundles are filed by process
// when it has BUNDLE_PLACES. Nodes reach that by turns.
//
// A process's gauge has a bit for each place whose bundle has a sample of it. Those that wait are
// in order of time, and later than all that are filed. File them before removing their process.
#pragma once

#include "proto/sample.pb-c.h"
#include "server/store/snapshots.h"

enum { BUNDLE_PLACES = 60 };

struct waiting_sample {
    int64_t process, time_unix_ms;
    bool is_in_depth;
    struct lh_bytes body;
    int place;
    uint64_t key; // the agent's, of the process
};

typedef LH_VECTOR(struct waiting_sample) waiting_samples;

/// A node's next bundle, being filled.
struct bundle {
    int64_t node;            // its number; 0 if the node is unknown
    int64_t thinned_unix_ms; // the node's own samples are thinned up to then
    int place;
    Lh__SampleBundle samples;
    int64_t last_unix_ms;
    struct time_range times;
    LH_VECTOR(uint8_t) bodies;
};

LH_MUST_USE struct lh_error *store_begin_bundle(struct transaction *tx, const char *node,
                                                struct bundle *bundle);

/// The same, and lists the samples of the bundle before it, if that still waits. Their processes
/// exist, and have no later samples: whatever would change that files the node first.
LH_MUST_USE struct lh_error *store_follow_bundle(struct transaction *tx, struct lh_arena *arena,
                                                 const char *node, struct bundle *bundle,
                                                 waiting_samples *before);

/// The limit bounds the time and memory that filing takes.
bool bundle_is_full(const struct bundle *bundle);

LH_MUST_USE struct lh_error *bundle_add(struct bundle *bundle, struct lh_arena *arena,
                                        const struct waiting_sample *sample);

/// Stores it unless it is empty, and files the node's bundles if it is in the last place.
LH_MUST_USE struct lh_error *store_add_bundle(struct transaction *tx, const struct bundle *bundle);

/// If the process has samples that wait, files the bundles of its node.
LH_MUST_USE struct lh_error *store_file_waiting(struct transaction *tx, int64_t process);

/// Appends a row to the table of filed samples. The caller knows that it is not there yet.
LH_MUST_USE struct lh_error *store_file_sample(struct transaction *tx, const char *service,
                                               const struct waiting_sample *sample);

/// All that the node's bundles hold, by process and time.
LH_MUST_USE struct lh_error *store_list_bundled(struct transaction *tx, struct lh_arena *arena,
                                                const char *node, waiting_samples *list);

/// Where one process's samples wait.
struct waiting {
    int64_t process, node, last_unix_ms;
    uint64_t places; // 0 if none waits
};

LH_MUST_USE struct lh_error *store_find_waiting(struct transaction *tx, int64_t process,
                                                struct waiting *waiting);

enum waiting_part { WAITING_ALL, WAITING_FIRST, WAITING_LAST };

/// Adds those in the range to the list, and sorts it. For an end it adds those of one bundle.
LH_MUST_USE struct lh_error *store_list_waiting(struct transaction *tx, struct lh_arena *arena,
                                                const struct waiting *waiting,
                                                struct time_range range, enum waiting_part part,
                                                waiting_samples *list);

LH_MUST_USE struct lh_error *store_drop_bundles(struct transaction *tx, const char *node);
