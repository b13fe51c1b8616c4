// Carries out the commands that change a node, one at a time and in order, without blocking the
// loop. Lengthy ones take turns among themselves, and those that only look do not wait at all.
// Loop thread only.
#pragma once

#include <uv.h>

#include "agent/control/task.h"

struct controller;

/// Takes `failure`, which may be NULL, and may move the task's arena elsewhere.
typedef void controller_done_fn(void *owner, struct task *task, struct lh_error *failure);

LH_MUST_USE struct lh_error *controller_create(uv_loop_t *loop, const struct node *node,
                                               controller_done_fn *done, void *owner,
                                               struct controller **controller);

/// Abandons its tasks, and frees itself as the loop runs on. Accepts NULL.
void controller_close(struct controller *controller);

/// For the tasks that have not begun.
void controller_set_policy(struct controller *controller, const struct policy *policy);

/// Copies `command`. Unless it fails, `done` follows, perhaps before it returns.
LH_MUST_USE struct lh_error *controller_submit(struct controller *controller,
                                               const Lh__Command *command);

/// A lengthy task that answers no command, so that only controller_close abandons it.
struct own_task {
    const struct task_steps *steps; // with `work`, and no `begin`
    struct lh_arena *arena;         // which the task takes over
    void *notes;
    bool is_urgent; // it waits only for others that are urgent
};

/// The task is valid until its `end`, which comes in a later turn of the loop or from
/// controller_close, even if its `work` was never begun.
LH_MUST_USE struct lh_error *controller_start_own(struct controller *controller,
                                                  struct own_task own, struct task **task);

/// Drops the tasks that wait. The one under way stops when it safely can, and is not answered.
void controller_abandon(struct controller *controller);
