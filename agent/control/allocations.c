#include "agent/control/allocations.h"

#include <inttypes.h>

#include "agent/control/inspection.h"
#include "proto/allocations.h"

static struct lh_error *begin(struct task *task)
{
    const Lh__AllocationsCommand *command = task->command->allocations;
    LH_TRY(policy_permit(&task->node->policy, POLICY_HEAP_GRAPH));
    if (command->for_ms < 1 || command->for_ms > LH_LONGEST_RECORDING_MS)
        return lh_error_new(LH_USAGE, "a recording of allocations lasts from 1 to %d ms",
                            LH_LONGEST_RECORDING_MS);
    Lh__SnapshotCommand which = LH__SNAPSHOT_COMMAND__INIT;
    LH_PB_SET(&which, pid, command->pid);
    which.service = command->service;
    targets found = {0};
    LH_TRY(collector_list(task->node->collector, &which, &task->arena, &found));
    if (!found.count)
        return lh_error_new(LH_NOT_FOUND, "process %" PRId64 " has ended", command->pid);
    task->notes = found.items;
    return NULL;
}

static struct lh_error *record(struct task *task)
{
    const struct target *target = task->notes;
    struct inspection_order order = {.aim = INSPECT_ALLOCATIONS,
                                     .pid = target->pid,
                                     .start_ticks = target->start_ticks,
                                     .for_ms = task->command->allocations->for_ms,
                                     .is_abandoned = &task->is_abandoned};
    return inspection_record(&task->arena, &order, &task->result->allocations);
}

const struct task_steps allocations_steps = {.begin = begin, .work = record, .is_lengthy = true};
