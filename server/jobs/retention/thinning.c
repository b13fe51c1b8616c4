#include "server/jobs/retention/thinning.h"

static int64_t slot_ms(enum tier tier)
{
    return tier == TIER_HOURLY ? LH_HOUR_MS : LH_DAY_MS;
}

int64_t tier_slot_unix_ms(enum tier tier, int64_t time_unix_ms)
{
    return time_unix_ms - time_unix_ms % slot_ms(tier);
}

static bool share_slot(enum tier tier, const struct moment *a, const struct moment *b)
{
    return b &&
           tier_slot_unix_ms(tier, a->time_unix_ms) == tier_slot_unix_ms(tier, b->time_unix_ms);
}

static bool snapshot_stays(enum tier tier, const struct segment_view *segment, size_t index)
{
    const struct moment *moment = &segment->moments[index];
    const struct moment *after = index + 1 < segment->count ? moment + 1 : segment->next;
    if (tier == TIER_ALL || moment->is_named || !after)
        return true;
    if (tier == TIER_EXPIRED)
        return false;
    if ((moment->is_sampled && !after->is_sampled) || (moment->is_asked && tier == TIER_HOURLY))
        return true;
    return !share_slot(tier, moment, segment->before) &&
           (index == 0 || !share_slot(tier, moment, segment->next));
}

void thin_segment(enum tier tier, struct segment_view segment)
{
    for (size_t i = 0; i < segment.count; i++)
        if ((segment.moments[i].stays = snapshot_stays(tier, &segment, i)))
            segment.before = &segment.moments[i];
}

bool sample_stays(struct sample_sieve *sieve, int64_t time_unix_ms, bool is_in_depth)
{
    if (sieve->tier == TIER_ALL || time_unix_ms == sieve->last_unix_ms)
        return true;
    if (sieve->tier == TIER_EXPIRED)
        return false;
    if (time_unix_ms < sieve->slot_end_unix_ms && (!is_in_depth || sieve->slot_has_depth))
        return false;
    sieve->slot_end_unix_ms = tier_slot_unix_ms(sieve->tier, time_unix_ms) + slot_ms(sieve->tier);
    sieve->slot_has_depth = is_in_depth;
    return true;
}
