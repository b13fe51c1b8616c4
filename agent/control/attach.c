#include "agent/control/attach.h"

#include <inttypes.h>

#include "agent/control/processor.h"
#include "agent/control/subprocess.h"
#include "base/file.h"
#include "base/log.h"
#include "proto/preload.h"

#define INJECTOR "libexec/leakhound/leakhound-attach"

/// The injector gives up by itself, and cleanly, long before this.
enum { INJECTOR_TIMEOUT_MS = 30 * LH_SECOND_MS };

struct injection {
    struct target target;
    struct ledger_order order;
    Lh__ProcessOutcome *outcome;
};

typedef LH_VECTOR(struct injection) injections;

static int64_t lasting_sample_bytes(struct ledger_order order)
{
    return order.deadline_boot_ms ? order.fallback_sample_bytes : order.sample_bytes;
}

struct ledger_order attach_next_order(struct ledger_order current, int64_t sample_bytes,
                                      int64_t deadline_boot_ms)
{
    int64_t lasting = lasting_sample_bytes(current);
    if (!deadline_boot_ms || sample_bytes == lasting)
        return (struct ledger_order){.sample_bytes = sample_bytes};
    return (struct ledger_order){sample_bytes, deadline_boot_ms, lasting};
}

static void show_order(const struct ledger_order *order, Lh__ProcessOutcome *outcome)
{
    LH_PB_SET(outcome, sample_bytes, order->sample_bytes);
    outcome->has_until_unix_ms = outcome->has_then_sample_bytes = order->deadline_boot_ms != 0;
    if (order->deadline_boot_ms) {
        outcome->until_unix_ms = lh_now_unix_ms() - lh_now_boot_ms() + order->deadline_boot_ms;
        outcome->then_sample_bytes = order->fallback_sample_bytes;
    }
}

static struct lh_error *list_targets(struct task *task, const Lh__ProcessMatch *match,
                                     bool takes_over, targets *found)
{
    Lh__SnapshotCommand which = target_which(match);
    struct collector *collector = task->node->collector;
    LH_TRY(collector_list(collector, &which, &task->arena, found));
    if (!takes_over || found->count != 1 || !found->items[0].has_probe ||
        found->items[0].is_addressed_here || !task->node->policy.allows[POLICY_ATTACH])
        return NULL;
    // A probe that is addressed to another agent shows its rate only once this one has it.
    lh_error_free(collector_order(collector, found->items[0].pid, NULL));
    found->count = 0;
    return collector_list(collector, &which, &task->arena, found);
}

/// It starts as unchanged. NULL if there is no memory.
static Lh__ProcessOutcome *add_outcome(struct task *task, const struct target *target)
{
    Lh__ProcessOutcome *outcome = lh_pb_new(&task->arena, &lh__process_outcome__descriptor);
    if (!outcome || !(outcome->service = lh_arena_strdup(&task->arena, target->service)) ||
        !LH_PB_ADD(&task->arena, task->result, processes, outcome))
        return NULL;
    outcome->pid = target->pid;
    outcome->outcome = LH__OUTCOME__UNCHANGED;
    if (target->has_probe) {
        LH_PB_SET(outcome, previous_sample_bytes, target->order.sample_bytes);
        show_order(&target->order, outcome);
    }
    return outcome;
}

/// Takes `why`, which may be NULL.
static void refuse_if(struct task *task, Lh__ProcessOutcome *outcome, struct lh_error *why)
{
    if (!why)
        return;
    outcome->outcome = LH__OUTCOME__REFUSED;
    outcome->reason = task_reason(task, why);
    lh_log(LH_LOG_INFO, "left process %" PRId64 " (%s) alone: %s", outcome->pid, outcome->service,
           outcome->reason);
}

static struct lh_error *check_obstacle(const struct target *target)
{
    return target->obstacle ? lh_error_new(LH_UNSUPPORTED, "%s", target->obstacle) : NULL;
}

static struct lh_error *give_order(struct task *task, const struct ledger_order *order,
                                   Lh__Outcome deed, Lh__ProcessOutcome *outcome)
{
    LH_TRY(collector_order(task->node->collector, (pid_t)outcome->pid, order));
    outcome->outcome = deed;
    show_order(order, outcome);
    lh_log(LH_LOG_INFO, "process %" PRId64 " (%s): %s, with sample-bytes %" PRId64, outcome->pid,
           outcome->service, lh_pb_enum_name(&lh__outcome__descriptor, (int)deed).text,
           order->sample_bytes);
    return NULL;
}

static bool changes_nothing(const struct ledger_order *order, const struct target *target)
{
    return order->sample_bytes == target->order.sample_bytes &&
           order->deadline_boot_ms == target->order.deadline_boot_ms;
}

static struct lh_error *find(struct task *task)
{
    targets found = {0};
    LH_TRY(list_targets(task, task->command->find, false, &found));
    for (size_t i = 0; i < found.count; i++)
        LH_TRY_ALLOC(add_outcome(task, &found.items[i]));
    return NULL;
}

/// A node always lets an attach be undone, but it guards a probe that it started a program with.
static struct lh_error *detach_one(struct task *task, const struct target *target,
                                   Lh__ProcessOutcome *outcome)
{
    const struct ledger_order off = {0};
    LH_TRY(check_obstacle(target));
    if (!target->attached)
        LH_TRY(policy_permit(&task->node->policy, POLICY_ATTACH));
    return give_order(
        task, &off, changes_nothing(&off, target) ? LH__OUTCOME__UNCHANGED : LH__OUTCOME__DETACHED,
        outcome);
}

static struct lh_error *detach(struct task *task)
{
    targets found = {0};
    LH_TRY(list_targets(task, task->command->detach, true, &found));
    for (size_t i = 0; i < found.count; i++) {
        if (!found.items[i].has_probe)
            continue;
        Lh__ProcessOutcome *outcome = add_outcome(task, &found.items[i]);
        LH_TRY_ALLOC(outcome);
        refuse_if(task, outcome, detach_one(task, &found.items[i], outcome));
    }
    return NULL;
}

/// A process that has the probe gets its order now, and one that lacks it waits for the injector.
static struct lh_error *attach_one(struct task *task, const struct target *target,
                                   Lh__ProcessOutcome *outcome)
{
    const struct policy *policy = &task->node->policy;
    const Lh__Sampling *sampling = task->command->attach->sampling;
    LH_TRY(policy_permit(policy, POLICY_ATTACH));
    LH_TRY(policy_permit_sampling(policy, sampling));
    LH_TRY(check_obstacle(target));
    struct ledger_order current = target->has_probe ? target->order : (struct ledger_order){0};
    // Not the rate in force, or an order with no rate would make a brief, dense one last.
    int64_t lasting = lasting_sample_bytes(current);
    int64_t usual = lasting ? lasting : LH_DEFAULT_SAMPLE_BYTES;
    struct ledger_order order =
        attach_next_order(current, policy_sample_bytes(policy, sampling, usual),
                          sampling->has_for_ms ? lh_now_boot_ms() + sampling->for_ms : 0);
    if (target->has_probe)
        return give_order(task, &order,
                          changes_nothing(&order, target) ? LH__OUTCOME__UNCHANGED
                                                          : LH__OUTCOME__CHANGED,
                          outcome);
    LH_TRY(processor_permit("load the probe into a running process",
                            "restart it after 'leakhound enable', or under 'leakhound exec'"));
    struct proc_status status;
    LH_TRY(proc_read_status(target->pid, &status));
    if (status.has_seccomp_filter)
        LH_TRY(policy_permit(policy, POLICY_SECCOMP_FILTER));
    injections *pending = task->notes;
    LH_TRY_ALLOC(LH_PUSH(&task->arena, pending, (struct injection){*target, order, outcome}));
    return NULL;
}

static struct lh_error *begin_attach(struct task *task)
{
    const Lh__AttachCommand *attach = task->command->attach;
    LH_TRY(lh_sampling_check(attach->sampling));
    if (!attach->match->has_pid && !attach->match->service)
        return lh_error_new(LH_USAGE, "an attach needs a pid or a service");
    LH_TRY_ALLOC(task->notes = LH_NEW(&task->arena, injections, 1));
    targets found = {0};
    LH_TRY(list_targets(task, attach->match, true, &found));
    for (size_t i = 0; i < found.count; i++) {
        Lh__ProcessOutcome *outcome = add_outcome(task, &found.items[i]);
        LH_TRY_ALLOC(outcome);
        refuse_if(task, outcome, attach_one(task, &found.items[i], outcome));
    }
    return NULL;
}

#define ARGUMENT(...) LH_TRY_ALLOC(subprocess_add_word(&task->arena, argv, __VA_ARGS__))

static struct lh_error *list_arguments(struct task *task, const struct injection *injection,
                                       const char *service, lh_texts *argv)
{
    const struct target *target = &injection->target;
    char *injector, *probe;
    LH_TRY(lh_installed_path(&task->arena, INJECTOR, &injector));
    LH_TRY(lh_installed_path(&task->arena, LH_PROBE_FILE, &probe));
    ARGUMENT("%s", injector);
    ARGUMENT("--pid=%d", target->pid);
    ARGUMENT("--probe=%s", probe);
    ARGUMENT("--service=%s", service);
    ARGUMENT("--addressee=%016" PRIx64, target->addressee);
    ARGUMENT("--sample-bytes=%" PRId64, injection->order.sample_bytes);
    if (target->version)
        ARGUMENT("--version=%s", target->version);
    if (injection->order.deadline_boot_ms)
        ARGUMENT("--deadline-boot-ms=%" PRId64, injection->order.deadline_boot_ms);
    if (task->node->policy.allows[POLICY_SECCOMP_FILTER])
        ARGUMENT("--allow-seccomp-filter");
    LH_TRY_ALLOC(LH_PUSH(&task->arena, argv, NULL));
    return NULL;
}

/// The other injections may take long enough, before its own or after, that the pid is another's.
static struct lh_error *check_still_runs(const struct target *target)
{
    struct proc_stat stat;
    if (!proc_try_stat(target->pid, &stat) || stat.start_ticks != target->start_ticks)
        return lh_error_new(LH_NOT_FOUND, "it has ended");
    return NULL;
}

static struct lh_error *inject(struct task *task, const struct injection *injection)
{
    LH_TRY(task_check_time(task));
    LH_TRY(check_still_runs(&injection->target));
    char *service = task->command->attach->sampling->service;
    if (!service)
        service = injection->outcome->service;
    lh_texts argv = {0};
    LH_TRY(list_arguments(task, injection, service, &argv));
    LH_TRY(subprocess_run(&task->arena, (const char *const *)argv.items, INJECTOR_TIMEOUT_MS,
                          &(char *){NULL}));
    injection->outcome->service = service;
    return NULL;
}

/// One at a time, so that a service never has two of its processes stopped at once.
static struct lh_error *inject_all(struct task *task)
{
    const injections *pending = task->notes;
    for (size_t i = 0; i < pending->count; i++)
        refuse_if(task, pending->items[i].outcome, inject(task, &pending->items[i]));
    return NULL;
}

static struct lh_error *confirm(struct task *task, const struct injection *injection)
{
    LH_TRY(check_still_runs(&injection->target));
    return give_order(task, &injection->order, LH__OUTCOME__ATTACHED, injection->outcome);
}

static struct lh_error *end_attach(struct task *task)
{
    const injections *pending = task->notes;
    for (size_t i = 0; i < pending->count; i++) {
        const struct injection *one = &pending->items[i];
        if (one->outcome->outcome != LH__OUTCOME__REFUSED)
            refuse_if(task, one->outcome,
                      lh_error_wrap(confirm(task, one), "the probe was loaded, but then lost"));
    }
    return NULL;
}

const struct task_steps find_steps = {.begin = find};
const struct task_steps detach_steps = {.begin = detach};
const struct task_steps attach_steps = {
    .begin = begin_attach, .work = inject_all, .end = end_attach};
