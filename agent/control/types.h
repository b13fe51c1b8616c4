// `snapshot --kind managed`: has each .NET process that matches count its objects, one after
// another.
#pragma once

#include "agent/control/task.h"

struct counted_types {
    struct target target;
    uint64_t identity; // see resident.h
    int64_t time_unix_ms, age_ms, pause_us;
    const Lh__TypeTable *table; // NULL if it was refused
};

typedef LH_VECTOR(struct counted_types) type_counts;

/// They leave a `type_counts` in the task's notes, and the refusals in its result.
extern const struct task_steps types_steps;

/// Takes `why`.
LH_MUST_USE struct lh_error *types_refuse(struct task *task, const struct target *target,
                                          struct lh_error *why);
