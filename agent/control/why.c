#include "agent/control/why.h"

#include <inttypes.h>

#include "agent/collect/dotnet/runtime.h"
#include "agent/control/inspection.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/control.h"
#include "proto/link.h"
#include "proto/why.h"

/// What the scan leaves of a frame for the envelope around it.
enum { ENVELOPE_BYTES = 4 * LH_KIB };

static struct lh_error *begin(struct task *task)
{
    const Lh__WhyCommand *command = task->command->why;
    bool is_managed = command->has_kind ? command->kind == LH__KIND__MANAGED
                                        : dotnet_runs_in((pid_t)command->pid);
    LH_TRY(policy_permit(&task->node->policy, is_managed ? POLICY_HEAP_GRAPH : POLICY_WHY));
    if (command->has_start_ticks)
        LH_TRY(lh_max_pause_check(command->max_pause_ms));
    Lh__SnapshotCommand which = LH__SNAPSHOT_COMMAND__INIT;
    LH_PB_SET(&which, pid, command->pid);
    targets found = {0};
    LH_TRY(collector_list(task->node->collector, &which, &task->arena, &found));
    const struct target *target = found.items;
    if (!found.count || (command->has_start_ticks && command->start_ticks != target->start_ticks))
        return lh_error_new(LH_NOT_FOUND, "process %" PRId64 " has ended", command->pid);
    Lh__WhyResult *result = task->result->why =
        lh_pb_new(&task->arena, &lh__why_result__descriptor);
    struct process *process = task->notes = LH_NEW(&task->arena, struct process, 1);
    LH_TRY_ALLOC(result && process);
    result->start_ticks = target->start_ticks;
    LH_PB_SET(result, kind, is_managed ? LH__KIND__MANAGED : LH__KIND__HEAP);
    result->service = (char *)target->service;
    // Its user decides which files may be read, and it may be gone by the end.
    process_init(process, target->pid, -1);
    process_deinit(process);
    return NULL;
}

static struct lh_error *inspect(struct task *task)
{
    const Lh__WhyCommand *command = task->command->why;
    Lh__WhyResult *result = task->result->why;
    struct inspection_order order = {
        .aim = result->kind == LH__KIND__MANAGED ? INSPECT_MANAGED_HOLDINGS : INSPECT_NATIVE,
        .pid = (pid_t)command->pid,
        .start_ticks = result->start_ticks,
        .only_plans = !command->has_start_ticks,
        .max_pause_ms = command->max_pause_ms,
        .most_stacks = LH_WHY_MOST_STACKS,
        .is_abandoned = &task->is_abandoned};
    return inspection_run(&task->arena, &order, &result->inspection);
}

/// The scanner read the id in the process's memory, so only a file that has it is ever sent.
static struct lh_error *offer_module(struct task *task, struct module_set *set, Lh__Module *module)
{
    uint8_t build_id[LH_MAX_BUILD_ID_BYTES];
    size_t len = strlen(module->id) / 2;
    if (len > sizeof build_id || !lh_hex_decode(module->id, len, build_id))
        len = 0;
    const struct lh_module *known =
        module_set_identify(set, module->path, (struct lh_bytes){build_id, len});
    LH_TRY_ALLOC(known && (module->id = lh_arena_strdup(&task->arena, known->id)));
    module_mark_reported(known);
    return NULL;
}

static void release_set(struct module_set **set)
{
    module_set_destroy(*set);
}

static struct lh_error *offer_modules(struct task *task)
{
    // The agent may be stopping, and nobody would fetch them.
    if (task->is_abandoned)
        return NULL;
    const Lh__WhyResult *result = task->result->why;
    const Lh__StackTable *table = result->inspection->scan->stacks;
    lh_log(LH_LOG_INFO, "scanned the heap of process %" PRId64 " (%s), with a pause of %s",
           task->command->why->pid, result->service,
           lh_format_pause(result->inspection->pause_us).text);
    LH_TRY(lh_stack_table_read(&task->arena, table, &(struct lh_raw_stack *){NULL}));
    LH_AUTO(release_set)
    struct module_set *set = module_set_create(task->node->modules, task->notes);
    LH_TRY_ALLOC(set);
    for (size_t i = 0; i < table->n_modules; i++)
        LH_TRY(offer_module(task, set, table->modules[i]));
    size_t bytes = protobuf_c_message_get_packed_size(&result->base);
    if (bytes > LH_MAX_FRAME_BYTES - ENVELOPE_BYTES)
        return lh_error_new(LH_LIMIT,
                            "the scan's result takes %s, too much to send; take a 'leakhound dump' "
                            "and run 'leakhound why' on that",
                            lh_format_size((int64_t)bytes).text);
    return NULL;
}

const struct task_steps why_plan_steps = {.begin = begin, .work = inspect};
const struct task_steps why_scan_steps = {
    .begin = begin, .work = inspect, .end = offer_modules, .is_lengthy = true};
