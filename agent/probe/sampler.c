#include "agent/probe/sampler.h"

#include "agent/probe/lifecycle.h"
#include "agent/probe/tracker.h"
#include "base/hash.h"

enum { WAKE_WHILE_OFF_BYTES = 16 << 20 };

// A claim is the mean at which the countdown that ran out was drawn, or one of these.
#define NO_CLAIM 0 // no countdown is running, or it has not run out
#define WAKE_ONLY UINT32_MAX

PROBE_THREAD_LOCAL uint64_t sampler_countdown;
static PROBE_THREAD_LOCAL uint32_t next_claim;
static PROBE_THREAD_LOCAL uint64_t random_state;

static uint64_t next_random(void)
{
    if (!random_state)
        random_state =
            lh_hash_add((uintptr_t)&random_state, (uint64_t)system_now_ns(CLOCK_MONOTONIC));
    return lh_hash_mix(random_state += 0x9e3779b97f4a7c15U);
}

static PROBE_OUT_OF_LINE void draw_countdown(void)
{
    uint32_t mean_bytes = tracker_sample_bytes();
    next_claim = mean_bytes ? mean_bytes : WAKE_ONLY;
    if (mean_bytes > 1)
        sampler_countdown = poisson_gap(next_random(), mean_bytes);
    else
        sampler_countdown = mean_bytes ? 0 : WAKE_WHILE_OFF_BYTES;
}

static PROBE_OUT_OF_LINE uint32_t claim_countdown(size_t bytes)
{
    if (next_claim == NO_CLAIM) {
        if (!lifecycle_start())
            return NO_CLAIM;
        draw_countdown();
        if (!sampler_is_due(bytes))
            return NO_CLAIM;
    }
    uint32_t claim = next_claim;
    sampler_countdown = 0;
    next_claim = NO_CLAIM;
    return claim;
}

uint32_t sampler_claim(size_t bytes)
{
    sampler_countdown = 0;
    return next_claim == 1 ? 1 : claim_countdown(bytes);
}

void sampler_settle(uint32_t claim, const void *block, size_t bytes, const struct frame *caller)
{
    if (claim == NO_CLAIM)
        return;
    if (claim == WAKE_ONLY)
        tracker_tend();
    else if (block)
        tracker_note_birth(block, bytes, claim, caller);
    if (next_claim != 1 || tracker_sample_bytes() != 1)
        draw_countdown();
}

void sampler_reset_after_fork(void)
{
    sampler_countdown = random_state = 0;
    next_claim = NO_CLAIM;
}
