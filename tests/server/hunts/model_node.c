#include "tests/server/hunts/model_node.h"

#include "base/text.h"
#include "proto/control.h"

struct model_process *model_start(struct model_node *node, const char *service,
                                  int64_t bytes_per_hour, int64_t now_unix_ms)
{
    static int64_t last_id;
    size_t at = node->count;
    for (size_t i = 0; at == MODEL_MOST_PROCESSES && i < node->count; i++)
        if (node->processes[i].ended_unix_ms &&
            now_unix_ms - node->processes[i].ended_unix_ms > LH_DAY_MS)
            at = i;
    if (at == MODEL_MOST_PROCESSES)
        return NULL;
    node->count += at == node->count;
    last_id++;
    node->processes[at] = (struct model_process){.id = last_id,
                                                 .pid = 1000 + last_id,
                                                 .service = service,
                                                 .bytes_per_hour = bytes_per_hour,
                                                 .started_unix_ms = now_unix_ms};
    return &node->processes[at];
}

struct model_process *model_fork(struct model_node *node, const struct model_process *parent,
                                 int64_t now_unix_ms)
{
    struct model_process *child =
        model_start(node, parent->service, parent->bytes_per_hour, now_unix_ms);
    if (child) {
        child->has_probe = parent->has_probe;
        child->is_child = true;
        child->order = parent->order;
        child->unhunted = parent->unhunted;
    }
    return child;
}

void model_end(struct model_process *process, const char *reason, int64_t now_unix_ms)
{
    process->exit_reason = reason;
    process->ended_unix_ms = now_unix_ms;
}

struct model_order model_in_force(struct model_order order, int64_t now_unix_ms)
{
    if (order.deadline_unix_ms && now_unix_ms >= order.deadline_unix_ms)
        return (struct model_order){.sample_bytes = order.then_sample_bytes};
    return order;
}

static struct model_order next_order(struct model_order current, int64_t sample_bytes,
                                     int64_t deadline_unix_ms)
{
    int64_t lasting = current.deadline_unix_ms ? current.then_sample_bytes : current.sample_bytes;
    if (!deadline_unix_ms || sample_bytes == lasting)
        return (struct model_order){.sample_bytes = sample_bytes};
    return (struct model_order){sample_bytes, deadline_unix_ms, lasting, 0};
}

void model_set_rate(struct model_process *process, int64_t sample_bytes, int64_t deadline_unix_ms)
{
    process->has_probe |= sample_bytes != 0;
    process->order = next_order(process->order, sample_bytes, deadline_unix_ms);
    process->unhunted = next_order(process->unhunted, sample_bytes, deadline_unix_ms);
}

static void describe(const struct model_node *node, const struct model_process *process,
                     int64_t now_unix_ms, Lh__ProcessOutcome *outcome)
{
    struct model_order order = model_in_force(process->order, now_unix_ms);
    outcome->pid = process->pid;
    outcome->service = (char *)process->service;
    if (process->has_probe)
        LH_PB_SET(outcome, sample_bytes, order.sample_bytes);
    if (order.deadline_unix_ms) {
        LH_PB_SET(outcome, until_unix_ms, order.deadline_unix_ms + node->skew_ms);
        LH_PB_SET(outcome, then_sample_bytes, order.then_sample_bytes);
    }
}

static void attach(struct model_process *process, const Lh__Sampling *sampling, int hunt,
                   int64_t now_unix_ms, Lh__ProcessOutcome *outcome)
{
    assert_ok(lh_sampling_check(sampling));
    int earlier_hunt = model_in_force(process->order, now_unix_ms).hunt;
    if (earlier_hunt && hunt && earlier_hunt != hunt)
        fail_msg("hunt %d changes a process that hunt %d has", hunt, earlier_hunt);
    // A child whose inherited order ran out unseen has lost what lay beneath it.
    if (hunt && process->is_child && process->order.hunt && !earlier_hunt)
        process->unhunted = model_in_force(process->order, now_unix_ms);
    outcome->outcome = process->has_probe ? LH__OUTCOME__CHANGED : LH__OUTCOME__ATTACHED;
    process->has_probe = true;
    process->order = next_order(process->order, sampling->sample_bytes,
                                sampling->has_for_ms ? now_unix_ms + sampling->for_ms : 0);
    process->order.hunt = hunt;
}

Lh__CommandResult *model_obey(struct model_node *node, const Lh__Command *command, int hunt,
                              int64_t now_unix_ms, struct lh_arena *arena)
{
    Lh__CommandResult *result = lh_pb_new(arena, &lh__command_result__descriptor);
    assert_non_null(result);
    result->id = command->id;
    bool attaches = command->body_case == LH__COMMAND__BODY_ATTACH;
    bool detaches = command->body_case == LH__COMMAND__BODY_DETACH;
    if (!attaches && !detaches && command->body_case != LH__COMMAND__BODY_FIND)
        return result;
    const Lh__ProcessMatch *match = attaches   ? command->attach->match
                                    : detaches ? command->detach
                                               : command->find;
    for (size_t i = 0; i < node->count; i++) {
        struct model_process *process = &node->processes[i];
        if (process->ended_unix_ms || (match->has_pid && match->pid != process->pid) ||
            (match->service && !lh_text_equal(match->service, process->service)) ||
            (detaches && !process->has_probe))
            continue;
        Lh__ProcessOutcome *outcome = lh_pb_new(arena, &lh__process_outcome__descriptor);
        assert_true(outcome && LH_PB_ADD(arena, result, processes, outcome));
        outcome->outcome = LH__OUTCOME__UNCHANGED;
        if ((attaches || detaches) && node->refuses) {
            outcome->outcome = LH__OUTCOME__REFUSED;
            outcome->reason = "the node does not allow attaching";
        } else if (attaches) {
            attach(process, command->attach->sampling, hunt, now_unix_ms, outcome);
        } else if (detaches) {
            outcome->outcome = LH__OUTCOME__DETACHED;
            process->order = (struct model_order){0};
        }
        describe(node, process, now_unix_ms, outcome);
    }
    return result;
}
