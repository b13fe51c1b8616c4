// A rate with a burst, kept apart for each of many keys. A key may overdraw once, by any amount,
// and then waits until it has paid that back. Keys that owe nothing are forgotten. Pure.
#pragma once

#include "base/map.h"

/// Fill in the first two fields.
struct allowance {
    double per_second;
    int64_t burst_ms;      // how much of the rate can be saved up
    struct lh_map paid_at; // a key to the microsecond at which all that it spent is paid for
    size_t prune_at_count;
};

/// All of which may be spent at once.
struct allowance allowance_per_minute(double count);

void allowance_deinit(struct allowance *allowance);

/// 0 if the key may spend now.
int64_t allowance_wait_ms(const struct allowance *allowance, uint64_t key, int64_t now_ms);

/// With no memory for a new key, its spending goes uncounted.
void allowance_spend(struct allowance *allowance, uint64_t key, size_t amount, int64_t now_ms);

/// Spends one, unless the key must wait.
bool allowance_take(struct allowance *allowance, uint64_t key, int64_t now_ms);
