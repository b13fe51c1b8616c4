// Holds packed reports, in order, until the server acknowledges them: in the spool, or in memory
// while the disk will not take them. Each is released or counted as lost, across kills and
// restarts.
//
// At the cap the oldest chapter goes, because a trend is judged on recent data; but not a report
// that has been sent, since the server may have stored it and the count would be wrong. One thread.
#pragma once

#include "agent/spool/spool.h"

enum {
    OUTBOX_USUAL_BYTES = 256 * LH_MIB,
    OUTBOX_FEWEST_BYTES = 16 * LH_KIB,
    OUTBOX_MEMORY_BYTES = 32 * LH_MIB,
};

struct outbox;

struct outbox_config {
    struct spool spool; // with no folder, all stays in memory
    size_t limit_bytes, memory_bytes;
};

struct outbox_entry {
    uint64_t sequence;
    size_t snapshot_count;
    struct lh_bytes envelope;
};

/// Since the spool was made.
struct outbox_losses {
    int64_t reports, snapshots;
};

struct outbox_backlog {
    int64_t bytes, snapshots;
};

/// Takes up what the spool holds. Trouble with the disk is never a failure; see outbox_problem.
/// NULL if there is no memory.
LH_MUST_USE struct outbox *outbox_create(const struct outbox_config *config);
void outbox_destroy(struct outbox *outbox);

/// A lower one is met with the next report.
void outbox_set_limit(struct outbox *outbox, size_t limit_bytes);

uint64_t outbox_last_sequence(const struct outbox *outbox);

/// True if the next report should begin a chapter, given that `coming_bytes` precede it.
bool outbox_chapter_is_over(const struct outbox *outbox, size_t coming_bytes);

/// From here on, no report may need one from before.
void outbox_begin_chapter(struct outbox *outbox);

/// Copies the entry, whose sequence must be the highest yet. One that cannot be kept is a loss, and
/// so are the snapshots that follow in its chapter.
void outbox_append(struct outbox *outbox, const struct outbox_entry *entry);

/// For a report that never got this far.
void outbox_count_loss(struct outbox *outbox, const struct outbox_entry *entry);

/// The first entry after `sequence`, if there is one that may be sent now. It is valid while the
/// arena is and the outbox is left alone. One that is found damaged is a loss.
bool outbox_next(struct outbox *outbox, uint64_t sequence, struct lh_arena *arena,
                 struct outbox_entry *entry);

/// The oldest entry, if it has this sequence and can be read.
bool outbox_peek(const struct outbox *outbox, uint64_t sequence, struct lh_arena *arena,
                 struct outbox_entry *entry);

/// Removes the entries up to `sequence`. If the server refused that one it is a loss; otherwise
/// `orphans` of its snapshots are.
void outbox_release(struct outbox *outbox, uint64_t sequence, bool refused, size_t orphans);

bool outbox_is_empty(const struct outbox *outbox);
struct outbox_losses outbox_losses(const struct outbox *outbox);

/// What waits behind the entry with this sequence.
struct outbox_backlog outbox_backlog(const struct outbox *outbox, uint64_t sequence);

/// Why reports would not outlive the agent, or NULL.
const char *outbox_problem(const struct outbox *outbox);
