#include "server/jobs/fan_out.h"

#include "base/calendar.h"
#include "base/text.h"

enum { MAX_TEXT_BYTES = 512 };

bool fan_out_adopt_text(struct lh_arena *arena, char **text)
{
    return !*text || (*text = lh_text_clean_copy(arena, *text, MAX_TEXT_BYTES));
}

static int64_t within(int64_t value, int64_t most)
{
    return value < 0 ? 0 : LH_MIN(value, most);
}

static struct lh_error *add_process(struct lh_arena *arena, const char *node,
                                    const Lh__ProcessOutcome *told, Lh__ControlReply *reply)
{
    Lh__ProcessOutcome *process = lh_arena_copy(arena, told, sizeof *told);
    LH_TRY_ALLOC(process && fan_out_adopt_text(arena, &process->service) &&
                 fan_out_adopt_text(arena, &process->reason));
    process->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(told->base.descriptor);
    process->node = (char *)node;
    process->until_unix_ms = within(told->until_unix_ms, LH_LATEST_UNIX_MS);
    LH_TRY_ALLOC(LH_PB_ADD(arena, reply, processes, process));
    return NULL;
}

static struct lh_error *add_unit(struct lh_arena *arena, const char *node,
                                 const Lh__UnitOutcome *told, Lh__ControlReply *reply)
{
    Lh__UnitOutcome *unit = lh_arena_copy(arena, told, sizeof *told);
    LH_TRY_ALLOC(unit && fan_out_adopt_text(arena, &unit->unit) &&
                 fan_out_adopt_text(arena, &unit->service) &&
                 fan_out_adopt_text(arena, &unit->reason));
    unit->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(told->base.descriptor);
    unit->node = (char *)node;
    unit->until_unix_ms = within(told->until_unix_ms, LH_LATEST_UNIX_MS);
    unit->processes = within(told->processes, INT32_MAX);
    unit->processes_probed = within(told->processes_probed, unit->processes);
    unit->processes_needing_restart =
        within(told->processes_needing_restart, unit->processes - unit->processes_probed);
    LH_TRY_ALLOC(LH_PB_ADD(arena, reply, units, unit));
    return NULL;
}

struct lh_error *fan_out_gather(struct lh_arena *arena, const struct agent_call *call,
                                Lh__ControlReply *reply)
{
    if (call->error) {
        Lh__NodeFailure *failure = lh_pb_new(arena, &lh__node_failure__descriptor);
        LH_TRY_ALLOC(failure);
        failure->node = (char *)call->node;
        failure->reason = (char *)call->error->message;
        LH_TRY_ALLOC(fan_out_adopt_text(arena, &failure->reason) &&
                     LH_PB_ADD(arena, reply, unanswered, failure));
        return NULL;
    }
    for (size_t i = 0; i < call->result->n_processes; i++)
        LH_TRY(add_process(arena, call->node, call->result->processes[i], reply));
    for (size_t i = 0; i < call->result->n_units; i++)
        LH_TRY(add_unit(arena, call->node, call->result->units[i], reply));
    return NULL;
}

struct lh_error *fan_out(const struct fan_out *plan, const Lh__Command *command,
                         struct lh_arena *arena, Lh__ControlReply *reply)
{
    LH_AUTO(agent_calls_deinit) agent_calls calls = {0};
    for (size_t i = 0; i < plan->nodes.count; i++)
        LH_TRY(agent_calls_add(arena, &calls, plan->nodes.items[i], NULL));
    LH_TRY(agent_calls_make(plan->roster, command, plan->timeout_ms, plan->is_cancelled, &calls));
    for (size_t i = 0; i < calls.count; i++)
        LH_TRY(fan_out_gather(arena, &calls.items[i], reply));
    return NULL;
}
