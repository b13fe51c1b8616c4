#include "server/hub/allowance.h"

#include "base/clock.h"

enum { MICROS_PER_MS = 1000, MICROS_PER_SECOND = 1000000, FEWEST_TO_PRUNE = 1024 };

struct allowance allowance_per_minute(double count)
{
    double each_ms = LH_MINUTE_MS / count;
    return (struct allowance){.per_second = LH_SECOND_MS / each_ms,
                              .burst_ms = LH_MINUTE_MS - (int64_t)each_ms};
}

void allowance_deinit(struct allowance *allowance)
{
    lh_map_deinit(&allowance->paid_at);
}

int64_t allowance_wait_ms(const struct allowance *allowance, uint64_t key, int64_t now_ms)
{
    const struct lh_map_entry *entry = lh_map_find(&allowance->paid_at, key);
    int64_t paid_ms = entry ? (int64_t)(entry->number / MICROS_PER_MS) : 0;
    return LH_MAX(paid_ms - allowance->burst_ms - now_ms, 0);
}

static void prune(struct allowance *allowance, uint64_t now_micros)
{
    struct lh_map owing = {0};
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&allowance->paid_at, &cursor));) {
        struct lh_map_entry *kept =
            entry->number > now_micros ? lh_map_insert(&owing, entry->key) : NULL;
        if (kept)
            kept->number = entry->number;
    }
    lh_map_deinit(&allowance->paid_at);
    allowance->paid_at = owing;
    allowance->prune_at_count = 2 * owing.count + FEWEST_TO_PRUNE;
}

void allowance_spend(struct allowance *allowance, uint64_t key, size_t amount, int64_t now_ms)
{
    if (!amount)
        return;
    uint64_t now_micros = (uint64_t)now_ms * MICROS_PER_MS;
    if (allowance->paid_at.count >= allowance->prune_at_count)
        prune(allowance, now_micros);
    struct lh_map_entry *entry = lh_map_insert(&allowance->paid_at, key);
    if (entry)
        entry->number = LH_MAX(entry->number, now_micros) +
                        (uint64_t)((double)amount * MICROS_PER_SECOND / allowance->per_second);
}

bool allowance_take(struct allowance *allowance, uint64_t key, int64_t now_ms)
{
    if (allowance_wait_ms(allowance, key, now_ms))
        return false;
    allowance_spend(allowance, key, 1, now_ms);
    return true;
}
