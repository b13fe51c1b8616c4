#include "agent/collect/cadence.h"

#include "base/macros.h"

enum { SNAPSHOTS_A_LIFETIME = 30 };

int64_t cadence_next_boot_ms(const struct cadence *cadence, int64_t now_boot_ms, int64_t age_ms)
{
    int64_t step_ms = cadence->first_interval_ms;
    int64_t gap_ms = LH_MAX(step_ms, age_ms / SNAPSHOTS_A_LIFETIME);
    if (!step_ms || gap_ms >= cadence->interval_ms)
        gap_ms = step_ms = cadence->interval_ms;
    int64_t steps = (now_boot_ms - cadence->origin_boot_ms + gap_ms) / step_ms;
    return cadence->origin_boot_ms + steps * step_ms;
}
