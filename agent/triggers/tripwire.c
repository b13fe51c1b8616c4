#include "agent/triggers/tripwire.h"

enum {
    // What a process that runs is taken to be capable of, however level it has been.
    SUDDEN_BYTES_PER_SECOND = 128 * LH_MIB,
    NEAR_WAIT_MS = LH_SECOND_MS,
};

static bool is_jump(const struct tripwire *wire)
{
    return wire->trigger->condition == LH__TRIGGER__CONDITION__JUMP;
}

static int64_t note_rise(struct tripwire *wire, int64_t bytes, int64_t now_boot_ms)
{
    int64_t within_ms = wire->trigger->within_ms, slice_ms = within_ms / TRIPWIRE_SLICES;
    size_t at = (size_t)(now_boot_ms / slice_ms) % LH_COUNT(wire->lows);
    if (!wire->lows[at].boot_ms || wire->lows[at].boot_ms / slice_ms != now_boot_ms / slice_ms ||
        bytes <= wire->lows[at].bytes) {
        wire->lows[at].boot_ms = now_boot_ms;
        wire->lows[at].bytes = bytes;
    }
    int64_t lowest = bytes;
    for (size_t i = 0; i < LH_COUNT(wire->lows); i++)
        if (wire->lows[i].boot_ms && now_boot_ms - wire->lows[i].boot_ms <= within_ms)
            lowest = LH_MIN(lowest, wire->lows[i].bytes);
    return bytes - lowest;
}

void tripwire_note(struct tripwire *wire, int64_t private_bytes, int64_t limit_bytes,
                   int64_t now_boot_ms)
{
    wire->threshold_bytes = lh_trigger_threshold_bytes(wire->trigger, limit_bytes);
    wire->measure_bytes =
        is_jump(wire) ? note_rise(wire, private_bytes, now_boot_ms) : private_bytes;
    // The margin keeps a process that hovers at the threshold from firing again and again. A rise
    // is measured over a time that varies by a slice, so its margin is wider.
    int64_t margin_bytes = wire->threshold_bytes / (is_jump(wire) ? 2 : 10);
    if (wire->measure_bytes < wire->threshold_bytes - margin_bytes)
        wire->is_spent = false;
}

static int64_t headroom_bytes(const struct tripwire *wire)
{
    return wire->threshold_bytes ? wire->threshold_bytes - wire->measure_bytes : INT64_MAX;
}

bool tripwire_is_tripped(const struct tripwire *wire)
{
    return !wire->is_spent && headroom_bytes(wire) <= 0;
}

int64_t tripwire_slack_bytes(const struct tripwire *wire)
{
    if (wire->is_spent)
        return 0;
    int64_t slack = LH_MAX(headroom_bytes(wire), 0);
    // Growth that went unread is put down to the latest moment, and would add to a later jump.
    return is_jump(wire) ? LH_MIN(slack, wire->threshold_bytes / 16) : slack;
}

int64_t tripwire_wait_ms(const struct tripwire *wire, int64_t bytes_per_second, bool is_idle)
{
    int64_t headroom = headroom_bytes(wire), wait_ms = TRIPWIRE_LONGEST_WAIT_MS;
    if (wire->is_spent || headroom <= 0)
        return wait_ms;
    if (headroom < wire->threshold_bytes / 4)
        wait_ms = NEAR_WAIT_MS;
    if (is_idle)
        return wait_ms;
    int64_t bytes_per_ms = LH_MAX(4 * bytes_per_second, SUDDEN_BYTES_PER_SECOND) / LH_SECOND_MS;
    int64_t shortest_ms = bytes_per_second > 0 ? TRIPWIRE_SHORTEST_WAIT_MS : NEAR_WAIT_MS;
    // By halves, so that the looks at many processes fall on the same moments.
    while (wait_ms > shortest_ms && wait_ms > headroom / bytes_per_ms)
        wait_ms /= 2;
    return wait_ms;
}
