// Reads a probe's ledger with pread, while its process runs or after it has died. Every byte is
// distrusted: a ledger that makes no sense gives an error, never a crash or a long loop.
#pragma once

#include "agent/collect/compact_snapshot.h"
#include "proto/stack.h"

struct ledger_header;
struct ledger_reader;
struct ledger_row;
struct perf_map;

/// What never changes in one ledger. Texts are cleaned, and empty where the process set none.
struct ledger_identity {
    /// Random, and new after each fork and exec. A probe that lost its descriptor publishes a new
    /// ledger with the same instance and a higher generation.
    uint64_t instance;
    uint32_t generation;
    uint64_t addressee; // see rendezvous.h
    bool addressed_by_home;
    int64_t pid; // as the process sees it
    char service[128], version[64], command[64];
    int64_t observed_since_unix_ms;
    bool attached; // the probe came late, so earlier blocks are unseen
};

struct ledger_identity ledger_identity_of_header(const struct ledger_header *header);

/// What the probe says of itself now.
struct ledger_status {
    int64_t sample_bytes; // 1 is exact, 0 is off
    int64_t lost_samples;
    bool exited;     // it reached exit()
    bool superseded; // a later generation has taken over
};

/// Gives the module for a file that a ledger names; `build_id` may be empty. The result outlives
/// the reader. NULL only if there is no memory.
typedef const struct lh_module *ledger_identify_fn(void *context, const char *path,
                                                   struct lh_bytes build_id);

/// Takes `fd`, even if it fails. LH_UNAVAILABLE if the probe has not finished the header yet,
/// LH_UNSUPPORTED for a layout from a later release, LH_MALFORMED for anything else.
LH_MUST_USE struct lh_error *ledger_reader_create(int fd, ledger_identify_fn *identify,
                                                  void *context, struct ledger_reader **reader);
void ledger_reader_destroy(struct ledger_reader *reader);

/// Names generated code from `map`, which must outlive the reader. Call before the first snapshot.
void ledger_use_perf_map(struct ledger_reader *reader, struct perf_map *map);

/// About how much memory it keeps between snapshots, the perf map's included.
size_t ledger_held_bytes(const struct ledger_reader *reader);

const struct ledger_identity *ledger_identity(const struct ledger_reader *reader);

LH_MUST_USE struct lh_error *ledger_read_status(struct ledger_reader *reader,
                                                struct ledger_status *status);

/// Fills an empty `snapshot`, which the caller releases even after a failure. Its cohorts are as
/// wide as its age needs. That is at least `least_age_ms`, by which the caller keeps ages rising;
/// `final` is set if the process exited.
LH_MUST_USE struct lh_error *ledger_read_snapshot(struct ledger_reader *reader, int64_t now_unix_ms,
                                                  int64_t now_boot_ms, int64_t least_age_ms,
                                                  struct compact_snapshot *snapshot);

/// The ids of these rows' stacks, as a snapshot would have them; 0 for one that is gone.
LH_MUST_USE struct lh_error *ledger_identify_stacks(struct ledger_reader *reader,
                                                    const struct ledger_row *rows, size_t count,
                                                    uint64_t *ids);

/// The stack that some row of an earlier snapshot had; LH_NOT_FOUND for any other id. Once its
/// samples are freed the probe may use its record again. It is then LH_UNAVAILABLE, and is
/// forgotten when a snapshot meets the new one. Stacks that were new in the latest snapshot are
/// copied, and so are safe from that until ledger_drop_copies.
LH_MUST_USE struct lh_error *ledger_read_stack(struct ledger_reader *reader, struct lh_arena *arena,
                                               uint64_t id, struct lh_raw_stack *stack);

void ledger_drop_copies(struct ledger_reader *reader);

struct ledger_order {
    int64_t sample_bytes;          // 0 turns sampling off
    int64_t deadline_boot_ms;      // 0 for none
    int64_t fallback_sample_bytes; // from the deadline on
};

/// What holds for the probe now, though an idle one has yet to notice. A deadline is still to come.
struct ledger_order ledger_read_order(struct ledger_reader *reader, int64_t now_boot_ms);

/// Writes the control page, which the probe obeys from its next sample.
LH_MUST_USE struct lh_error *ledger_write_order(struct ledger_reader *reader,
                                                const struct ledger_order *order);
