// Adds the probe to systemd units and takes it out again. Nothing is ever restarted.
#pragma once

#include "agent/control/task.h"

extern const struct task_steps enable_steps, disable_steps, units_steps;

/// Removes the drop-ins whose time is over.
extern const struct task_steps expire_steps;

/// Whether it has drop-ins now, or may be told to write one.
bool enable_may_have_units(const struct node *node);

/// When the first of this agent's drop-ins ends; 0 if none does.
int64_t enable_next_expiry_unix_ms(const struct node *node);
