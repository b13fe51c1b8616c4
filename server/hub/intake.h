// One allowance of memory for the reports of all agents together, from a frame's header until the
// ingest thread takes it up. A frame that does not fit waits its turn in the kernel and the agent,
// unread. Pure.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/macros.h"

enum {
    INTAKE_BYTES = 64 * LH_MIB,
    INTAKE_TURN_MS = 20000, // for a frame to arrive, while others wait
    INTAKE_LONG_LINE = 256,
};

/// One connection's place. Zeroed, it has none.
struct claim {
    enum { CLAIM_NONE, CLAIM_WAITING, CLAIM_READING } state;
    size_t bytes;
    uint64_t granted_ms;
    TAILQ_ENTRY(claim) line;
};

/// It must not move.
struct intake {
    TAILQ_HEAD(, claim) waiting, reading; // oldest first
    size_t waiting_count, reading_bytes;
};

void intake_init(struct intake *intake);

/// Joins the line, for a frame of this size.
void intake_claim(struct intake *intake, struct claim *claim, size_t frame_bytes);

/// Whatever its state.
void intake_release(struct intake *intake, struct claim *claim);

/// The next claim that may be read, or NULL. `queued_bytes` is what frames that were read hold.
struct claim *intake_grant(struct intake *intake, size_t queued_bytes, uint64_t now_ms);

bool intake_has_line(const struct intake *intake);

/// Each waiting frame fills a socket's buffer, and thousands of those make the kernel drop packets
/// on every connection. So no agent should be let in now.
bool intake_is_crowded(const struct intake *intake);

/// A claim that has used up its turn while others wait, or NULL.
struct claim *intake_find_overdue(const struct intake *intake, uint64_t now_ms);
