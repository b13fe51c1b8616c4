// Decides which allocations are samples: each thread counts bytes down from a random gap.
//
// A hook calls sampler_is_due. If that is true, it calls sampler_claim, then the allocator, then
// sampler_settle. Nothing is held in between, so the allocator may throw or call other hooks.
#pragma once

#include "agent/probe/system.h"

/// Zero in a new thread, which so starts on the slow path.
extern __attribute__((visibility("hidden"))) PROBE_THREAD_LOCAL uint64_t sampler_countdown;

/// All that most allocations cost.
static inline bool sampler_is_due(size_t bytes)
{
    return LH_UNLIKELY(arch_count_down(&sampler_countdown, bytes));
}

/// Starts the probe if need be: the allocator may be called once this has returned.
uint32_t sampler_claim(size_t bytes);

/// `block` is NULL if the allocation failed.
void sampler_settle(uint32_t claim, const void *block, size_t bytes, const struct frame *caller);

/// Makes the thread draw its own random numbers from now on, and not its parent's.
void sampler_reset_after_fork(void);

/// The body of a hook's slow path, which the hook reaches by a tail call.
#define SAMPLER_ALLOCATE(bytes, allocation)                                                        \
    ({                                                                                             \
        uint32_t claim_ = sampler_claim(bytes);                                                    \
        void *block_ = (allocation);                                                               \
        struct frame caller_ = ARCH_CALLER();                                                      \
        sampler_settle(claim_, block_, bytes, &caller_);                                           \
        block_;                                                                                    \
    })
