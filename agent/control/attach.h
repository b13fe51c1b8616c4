// Switches the sampling of running processes on and off.
#pragma once

#include "agent/control/task.h"

extern const struct task_steps find_steps, attach_steps, detach_steps;

/// What follows `current` if it is to sample at this rate, until a deadline or for good (0).
/// A deadline leads back to what would have lasted, so orders that overlap leave nothing behind.
struct ledger_order attach_next_order(struct ledger_order current, int64_t sample_bytes,
                                      int64_t deadline_boot_ms);
