#include "server/hub/intake.h"

enum {
    UNPACKED_GROWTH = 8,
    MOST_CLAIM_BYTES = INTAKE_BYTES / 4, // so that one slow peer cannot hold up the rest
};

void intake_init(struct intake *intake)
{
    TAILQ_INIT(&intake->waiting);
    TAILQ_INIT(&intake->reading);
    intake->waiting_count = intake->reading_bytes = 0;
}

void intake_claim(struct intake *intake, struct claim *claim, size_t frame_bytes)
{
    claim->state = CLAIM_WAITING;
    claim->bytes = LH_MIN(UNPACKED_GROWTH * frame_bytes, (size_t)MOST_CLAIM_BYTES);
    TAILQ_INSERT_TAIL(&intake->waiting, claim, line);
    intake->waiting_count++;
}

void intake_release(struct intake *intake, struct claim *claim)
{
    if (claim->state == CLAIM_WAITING) {
        TAILQ_REMOVE(&intake->waiting, claim, line);
        intake->waiting_count--;
    } else if (claim->state == CLAIM_READING) {
        TAILQ_REMOVE(&intake->reading, claim, line);
        intake->reading_bytes -= claim->bytes;
    }
    claim->state = CLAIM_NONE;
}

struct claim *intake_grant(struct intake *intake, size_t queued_bytes, uint64_t now_ms)
{
    struct claim *claim = TAILQ_FIRST(&intake->waiting);
    if (!claim || queued_bytes + intake->reading_bytes + claim->bytes > INTAKE_BYTES)
        return NULL;
    intake_release(intake, claim);
    claim->state = CLAIM_READING;
    claim->granted_ms = now_ms;
    TAILQ_INSERT_TAIL(&intake->reading, claim, line);
    intake->reading_bytes += claim->bytes;
    return claim;
}

bool intake_has_line(const struct intake *intake)
{
    return !TAILQ_EMPTY(&intake->waiting);
}

bool intake_is_crowded(const struct intake *intake)
{
    return intake->waiting_count >= INTAKE_LONG_LINE;
}

struct claim *intake_find_overdue(const struct intake *intake, uint64_t now_ms)
{
    struct claim *oldest = TAILQ_FIRST(&intake->reading);
    return oldest && intake_has_line(intake) && now_ms - oldest->granted_ms >= INTAKE_TURN_MS
               ? oldest
               : NULL;
}
