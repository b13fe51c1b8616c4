#include "agent/control/controller.h"

#include <stdlib.h>

#include "agent/control/allocations.h"
#include "agent/control/attach.h"
#include "agent/control/dumper.h"
#include "agent/control/enable.h"
#include "agent/control/types.h"
#include "agent/control/why.h"
#include "base/log.h"

enum {
    MOST_WAITING = 64,
    /// The wall clock may step, and a removal that failed is tried again.
    EXPIRY_CHECK_MS = LH_MINUTE_MS,
};

struct job {
    struct task task;
    struct node node; // a copy, as a reload may come while `work` reads it
    const struct task_steps *steps;
    struct lh_error *failure;
    bool is_own; // see controller_start_own
    struct job *next;
};

struct lane {
    struct job *running, *waiting;
    uv_work_t work;
};

enum { LANE_BRIEF, LANE_LENGTHY, LANE_URGENT, LANES };

struct controller {
    struct node node;
    controller_done_fn *done;
    void *owner;
    struct lane lanes[LANES];
    uv_timer_t expiry_timer;
    bool is_closed; // its timer is
};

static const struct task_steps no_steps;

static const struct task_steps *steps_of(const Lh__Command *command)
{
    switch (command->body_case) {
    case LH__COMMAND__BODY_FIND:
        return &find_steps;
    case LH__COMMAND__BODY_ATTACH:
        return &attach_steps;
    case LH__COMMAND__BODY_DETACH:
        return &detach_steps;
    case LH__COMMAND__BODY_ENABLE:
        return &enable_steps;
    case LH__COMMAND__BODY_DISABLE:
        return &disable_steps;
    case LH__COMMAND__BODY_UNITS:
        return &units_steps;
    case LH__COMMAND__BODY_ALLOCATIONS:
        return &allocations_steps;
    case LH__COMMAND__BODY_PLAN_DUMP:
        return &plan_dump_steps;
    case LH__COMMAND__BODY_WHY:
        return command->why->has_start_ticks ? &why_scan_steps : &why_plan_steps;
    case LH__COMMAND__BODY_TYPES:
        return &types_steps;
    case LH__COMMAND__BODY_ABANDON:
        return &no_steps;
    default:
        return NULL;
    }
}

static void job_destroy(struct job *job)
{
    lh_error_free(job->failure);
    lh_arena_deinit(&job->task.arena);
    free(job);
}

static void take_step(struct job *job, task_step_fn *step)
{
    if (step && !job->failure)
        job->failure = step(&job->task);
}

static void finish(struct controller *controller, struct job *job)
{
    take_step(job, job->steps->end);
    if (job->task.command && !job->task.is_abandoned)
        controller->done(controller->owner, &job->task, job->failure);
    else
        lh_log_error(job->task.is_abandoned ? LH_LOG_INFO : LH_LOG_WARNING, job->failure,
                     "a task of control");
    job->failure = NULL;
    job_destroy(job);
}

static void on_expiry_due(uv_timer_t *timer);

static void plan_expiry(struct controller *controller, bool was_just_tried)
{
    int64_t until_unix_ms = enable_next_expiry_unix_ms(&controller->node);
    if (!until_unix_ms || uv_is_closing((uv_handle_t *)&controller->expiry_timer))
        return;
    int64_t wait_ms = until_unix_ms - lh_now_unix_ms();
    if (wait_ms > EXPIRY_CHECK_MS || (wait_ms < -LH_SECOND_MS && was_just_tried))
        wait_ms = EXPIRY_CHECK_MS;
    uv_update_time(controller->expiry_timer.loop);
    uv_timer_start(&controller->expiry_timer, on_expiry_due,
                   (uint64_t)LH_MAX(wait_ms, was_just_tried ? LH_SECOND_MS : 0), 0);
}

static void work(uv_work_t *request)
{
    struct job *job = LH_CONTAINER_OF(request, struct lane, work)->running;
    take_step(job, job->steps->work);
}

static void after_work(uv_work_t *request, int status);

static void run_waiting(struct controller *controller, struct lane *lane)
{
    while (!lane->running && lane->waiting) {
        struct job *job = lane->waiting;
        lane->waiting = job->next;
        job->node.policy = controller->node.policy;
        if (job->task.command)
            job->failure = task_check_time(&job->task);
        take_step(job, job->steps->begin);
        if (job->failure || !job->steps->work) {
            finish(controller, job);
            continue;
        }
        lane->running = job;
        uv_queue_work(controller->expiry_timer.loop, &lane->work, work, after_work);
    }
}

static void free_once_idle(struct controller *controller)
{
    for (size_t i = 0; i < LANES; i++)
        if (controller->lanes[i].running)
            return;
    free(controller);
}

static void after_work(uv_work_t *request, LH_UNUSED int status)
{
    struct controller *controller = request->data;
    struct lane *lane = LH_CONTAINER_OF(request, struct lane, work);
    struct job *job = lane->running;
    bool was_expiry = job->steps == &expire_steps;
    lane->running = NULL;
    finish(controller, job);
    if (controller->is_closed) {
        free_once_idle(controller);
        return;
    }
    plan_expiry(controller, was_expiry);
    run_waiting(controller, lane);
}

static struct job *job_create(const struct controller *controller, const struct task_steps *steps)
{
    struct job *job = calloc(1, sizeof *job);
    if (job) {
        job->steps = steps;
        job->node = controller->node;
        job->task.node = &job->node;
        job->task.give_up_boot_ms = lh_now_boot_ms() + LH_CONTROL_PATIENCE_MS;
    }
    return job;
}

static void on_expiry_due(uv_timer_t *timer)
{
    struct controller *controller = timer->data;
    struct lane *lane = &controller->lanes[LANE_BRIEF];
    // The task under way plans the next check when it ends.
    if (lane->running)
        return;
    lane->waiting = job_create(controller, &expire_steps);
    if (!lane->waiting)
        plan_expiry(controller, true);
    run_waiting(controller, lane);
}

static struct lh_error *copy_command(struct task *task, const Lh__Command *command)
{
    LH_TRY(lh_pb_copy(&task->arena, &command->base, (void *)&task->command));
    LH_TRY_ALLOC(task->result = lh_pb_new(&task->arena, &lh__command_result__descriptor));
    task->result->id = command->id;
    return NULL;
}

static bool is_meant(const struct job *job, const uint64_t *ticket)
{
    const Lh__Command *command = job->task.command;
    return ticket ? command && command->has_ticket && command->ticket == *ticket : !job->is_own;
}

/// With no `ticket`, every job of the lane but the agent's own.
static void abandon(struct lane *lane, const uint64_t *ticket)
{
    if (lane->running && is_meant(lane->running, ticket))
        lane->running->task.is_abandoned = true;
    for (struct job **link = &lane->waiting, *job; (job = *link);) {
        if (is_meant(job, ticket)) {
            *link = job->next;
            job_destroy(job);
        } else {
            link = &job->next;
        }
    }
}

struct lh_error *controller_submit(struct controller *controller, const Lh__Command *command)
{
    if (command->body_case == LH__COMMAND__BODY_ABANDON)
        for (size_t i = 0; i < LANES; i++)
            abandon(&controller->lanes[i], &command->abandon);
    const struct task_steps *steps = steps_of(command);
    if (!steps)
        return lh_error_new(LH_UNSUPPORTED, "agent %s does not know this command", LH_VERSION);
    bool only_looks = steps == &find_steps || steps == &units_steps || steps == &no_steps;
    struct lane *lane = &controller->lanes[steps->is_lengthy ? LANE_LENGTHY : LANE_BRIEF];
    struct job **last = &lane->waiting;
    for (int count = 1; *last; last = &(*last)->next)
        if (++count > MOST_WAITING && !only_looks)
            return lh_error_new(LH_LIMIT, "%d commands are already waiting", MOST_WAITING);
    struct job *job = job_create(controller, steps);
    LH_TRY_ALLOC(job);
    struct lh_error *err = copy_command(&job->task, command);
    if (err) {
        job_destroy(job);
    } else if (only_looks) {
        take_step(job, steps->begin);
        finish(controller, job);
    } else {
        *last = job;
        run_waiting(controller, lane);
    }
    return err;
}

struct lh_error *controller_start_own(struct controller *controller, struct own_task own,
                                      struct task **task)
{
    struct job *job = job_create(controller, own.steps);
    LH_TRY_ALLOC(job);
    *task = &job->task;
    lh_arena_absorb(&job->task.arena, own.arena);
    job->task.notes = own.notes;
    job->is_own = true;
    struct lane *lane = &controller->lanes[own.is_urgent ? LANE_URGENT : LANE_LENGTHY];
    struct job **last = &lane->waiting;
    while (*last)
        last = &(*last)->next;
    *last = job;
    run_waiting(controller, lane);
    return NULL;
}

void controller_set_policy(struct controller *controller, const struct policy *policy)
{
    controller->node.policy = *policy;
}

void controller_abandon(struct controller *controller)
{
    for (size_t i = 0; i < LANES; i++)
        abandon(&controller->lanes[i], NULL);
}

struct lh_error *controller_create(uv_loop_t *loop, const struct node *node,
                                   controller_done_fn *done, void *owner,
                                   struct controller **controller)
{
    struct controller *made = *controller = calloc(1, sizeof *made);
    LH_TRY_ALLOC(made);
    made->node = *node;
    made->done = done;
    made->owner = owner;
    uv_timer_init(loop, &made->expiry_timer);
    made->expiry_timer.data = made;
    for (size_t i = 0; i < LANES; i++)
        made->lanes[i].work.data = made;
    plan_expiry(made, false);
    return NULL;
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct controller *controller = timer->data;
    controller->is_closed = true;
    free_once_idle(controller);
}

/// Each still gets its `end`, since its owner points to it until then.
static void abandon_own(struct controller *controller, struct lane *lane)
{
    if (lane->running)
        lane->running->task.is_abandoned = true;
    for (struct job *job; (job = lane->waiting);) {
        lane->waiting = job->next;
        job->task.is_abandoned = true;
        finish(controller, job);
    }
}

void controller_close(struct controller *controller)
{
    if (!controller)
        return;
    controller_abandon(controller);
    for (size_t i = 0; i < LANES; i++)
        abandon_own(controller, &controller->lanes[i]);
    uv_close((uv_handle_t *)&controller->expiry_timer, on_timer_closed);
}
