// Where the samples of processes wait. Put straight beside its process's others, each would rewrite
// a page. So those of one report share a row, a bundle, and a node's bundles are filed by process
// when it has BUNDLE_PLACES. Nodes reach that by turns; see filing.h.
//
// A process's gauge has a bit for each place whose bundle has a sample of it. A busy server leaves
// even that for later: its bundles are then *unposted*, which their node has a bit for, and hold
// the node's own samples too.
//
// An owner's samples that wait are in order of time, and later than all that are filed. File them
// before removing their process.
#pragma once

#include "proto/sample.pb-c.h"
#include "server/store/counters/filed.h"

enum { BUNDLE_PLACES = 60 };

/// In place of a process's id.
enum { OWNER_IS_NODE = 0 };

#define ALL_PLACES ((UINT64_C(1) << BUNDLE_PLACES) - 1)

/// A node's next bundle, being filled.
struct bundle {
    int64_t node;            // its number; 0 if the node is unknown
    int64_t thinned_unix_ms; // the node's own samples are thinned up to then
    int64_t sampled_unix_ms; // none of its samples, or of its processes', is later
    uint64_t unposted;       // the places of earlier bundles
    int64_t directory_stamp;
    int place;
    bool is_unposted;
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
                                                 stored_samples *before);

/// The limit bounds the time and memory that filing takes.
bool bundle_is_full(const struct bundle *bundle);

LH_MUST_USE struct lh_error *bundle_add(struct bundle *bundle, struct lh_arena *arena,
                                        const struct stored_sample *sample);

/// Adds copies of a stored bundle's samples to the list. LH_MALFORMED may leave some of them there.
LH_MUST_USE struct lh_error *bundle_unpack(struct lh_arena *arena, int place, struct lh_bytes head,
                                           struct lh_bytes bodies, stored_samples *list);

/// Stores it, unless it is empty, and its `sampled_unix_ms`. Then call store_settle_bundles.
LH_MUST_USE struct lh_error *store_add_bundle(struct transaction *tx, const struct bundle *bundle);

/// All that a node's bundles in those places hold, by process and time.
LH_MUST_USE struct lh_error *store_list_bundled(struct transaction *tx, struct lh_arena *arena,
                                                int64_t node, uint64_t places,
                                                stored_samples *list);

/// Where one owner's samples may wait.
struct waiting {
    int64_t process, node;
    int64_t last_unix_ms;      // none is later; with no place unposted, it is that of the last
    uint64_t places, unposted; // the second are among the first, which are 0 if none waits
};

LH_MUST_USE struct lh_error *store_find_waiting(struct transaction *tx, int64_t process,
                                                struct waiting *waiting);
LH_MUST_USE struct lh_error *store_find_waiting_of_node(struct transaction *tx, const char *node,
                                                        struct waiting *waiting);

enum waiting_part { WAITING_ALL, WAITING_FIRST, WAITING_LAST };

/// Adds those in the range to the list, and sorts it. For an end it adds those of one bundle.
LH_MUST_USE struct lh_error *store_list_waiting(struct transaction *tx, struct lh_arena *arena,
                                                const struct waiting *waiting,
                                                struct time_range range, enum waiting_part part,
                                                stored_samples *list);

LH_MUST_USE struct lh_error *store_drop_bundles(struct transaction *tx, int64_t node);
