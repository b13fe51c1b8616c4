// One command of control on its way through the agent, and the steps that carry it out.
#pragma once

#include <stdatomic.h>

#include "agent/collect/collector.h"
#include "agent/control/policy.h"
#include "agent/control/systemd.h"

/// What it points to must outlive the controller.
struct node {
    struct collector *collector; // for the loop's thread only
    struct policy policy;
    struct systemd systemd;
    const char *address;     // that leads a new process to this agent; "" for none
    struct modules *modules; // for the loop's thread only
    struct dumper *dumper;   // likewise
};

struct task {
    const struct node *node;
    struct lh_arena arena;
    const Lh__Command *command; // NULL for the agent's own housekeeping
    Lh__CommandResult *result;
    void *notes;              // from one step to the next
    int64_t give_up_boot_ms;  // the server will soon stop waiting
    atomic_bool is_abandoned; // nobody waits any more
};

typedef struct lh_error *task_step_fn(struct task *task);

/// `work` may block and has a thread of its own; the others run on the loop's. Any may be NULL. An
/// error ends the task, and is the command's answer.
struct task_steps {
    task_step_fn *begin, *work, *end;
    bool is_lengthy; // it may take minutes, so it waits for and holds up only its like
};

/// Takes `why`, and gives its message in the task's arena.
static inline char *task_reason(struct task *task, struct lh_error *why)
{
    char *reason = lh_arena_strdup(&task->arena, why->message);
    lh_error_free(why);
    return reason ? reason : "out of memory";
}

/// An error once it is too late to start on anything more.
static inline struct lh_error *task_check_time(const struct task *task)
{
    if (task->is_abandoned || lh_now_boot_ms() >= task->give_up_boot_ms)
        return lh_error_new(LH_UNAVAILABLE, "the node ran out of time before this one; try again");
    return NULL;
}
