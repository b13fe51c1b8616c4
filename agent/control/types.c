#include "agent/control/types.h"

#include "agent/collect/dotnet/runtime.h"
#include "agent/control/inspection.h"
#include "base/log.h"
#include "proto/control.h"
#include "proto/why.h"

struct lh_error *types_refuse(struct task *task, const struct target *target, struct lh_error *why)
{
    char *reason = task_reason(task, why);
    Lh__ProcessOutcome *outcome = lh_pb_new(&task->arena, &lh__process_outcome__descriptor);
    LH_TRY_ALLOC(outcome && LH_PB_ADD(&task->arena, task->result, processes, outcome));
    outcome->pid = target->pid;
    outcome->service = (char *)target->service;
    outcome->outcome = LH__OUTCOME__REFUSED;
    outcome->reason = reason;
    return NULL;
}

static void identify(void *context, const struct resident *resident)
{
    type_counts *counts = context;
    for (size_t i = 0; i < counts->count; i++)
        if (counts->items[i].target.pid == resident->pid)
            counts->items[i].identity = resident->identity;
}

static struct lh_error *begin(struct task *task)
{
    const Lh__TypesCommand *command = task->command->types;
    struct collector *collector = task->node->collector;
    LH_TRY(lh_max_pause_check(command->max_pause_ms));
    Lh__SnapshotCommand which = target_which(command->match);
    targets found = {0};
    LH_TRY(collector_list(collector, &which, &task->arena, &found));
    type_counts *counts = task->notes = LH_NEW(&task->arena, type_counts, 1);
    LH_TRY_ALLOC(counts);
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i].is_addressed_here && dotnet_runs_in(found.items[i].pid))
            LH_TRY_ALLOC(
                LH_PUSH(&task->arena, counts, (struct counted_types){.target = found.items[i]}));
    if (!counts->count)
        return NULL;
    // Types belong to a process that has been reported, and a young one may not have been.
    lh_log_error(LH_LOG_DEBUG,
                 collector_snapshot(collector, &which, &task->arena, &(snapshots_taken){0}),
                 "looking at processes before their types are counted");
    collector_visit(collector, identify, counts);
    return NULL;
}

static struct lh_error *count(struct task *task, struct counted_types *counted)
{
    const struct target *target = &counted->target;
    LH_TRY(policy_permit(&task->node->policy, POLICY_HEAP_GRAPH));
    LH_TRY(task_check_time(task));
    if (!counted->identity)
        return lh_error_new(LH_NOT_FOUND, "the agent does not report this process");
    struct inspection_order order = {.aim = INSPECT_MANAGED_TYPES,
                                     .pid = target->pid,
                                     .start_ticks = target->start_ticks,
                                     .max_pause_ms = task->command->types->max_pause_ms,
                                     .is_abandoned = &task->is_abandoned};
    Lh__Inspection *inspection;
    LH_TRY(inspection_run(&task->arena, &order, &inspection));
    counted->table = inspection->types;
    counted->pause_us = inspection->pause_us;
    counted->time_unix_ms = lh_now_unix_ms();
    // Since the process's start, so that it still rises after a restart of the agent.
    counted->age_ms = lh_now_boot_ms() -
                      proc_started_boot_ms(&(struct proc_stat){.start_ticks = target->start_ticks});
    lh_log(LH_LOG_INFO, "counted the types of process %d (%s), with a pause of %s", target->pid,
           target->service, lh_format_pause(counted->pause_us).text);
    return NULL;
}

static struct lh_error *count_each(struct task *task)
{
    type_counts *counts = task->notes;
    for (size_t i = 0; i < counts->count; i++) {
        struct lh_error *err = count(task, &counts->items[i]);
        if (err)
            LH_TRY(types_refuse(task, &counts->items[i].target, err));
    }
    return NULL;
}

const struct task_steps types_steps = {.begin = begin, .work = count_each, .is_lengthy = true};
