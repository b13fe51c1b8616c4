#include "agent/control/enable.h"

#include "agent/collect/maps.h"
#include "agent/collect/service/control_group.h"
#include "agent/control/drop_in.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/preload.h"

static bool is_probe(LH_UNUSED void *context, const struct mapping *mapping)
{
    return strstr(mapping->path, lh_base_name(LH_PROBE_FILE));
}

struct census {
    const drop_ins *list;
    Lh__UnitOutcome **outcomes; // one for each of the list
};

static void count_process(void *context, pid_t pid)
{
    const struct census *census = context;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *unit = control_group_read(&arena, pid).unit;
    for (size_t i = 0; unit && i < census->list->count; i++) {
        struct proc_stat stat;
        const struct drop_in *drop_in = &census->list->items[i];
        if (!systemd_unit_is(unit, drop_in->unit) || !proc_try_stat(pid, &stat) ||
            !proc_is_live(&stat))
            continue;
        Lh__UnitOutcome *outcome = census->outcomes[i];
        int64_t started_unix_ms = lh_now_unix_ms() - lh_now_boot_ms() + proc_started_boot_ms(&stat);
        outcome->processes++;
        if (maps_search(pid, is_probe, NULL))
            outcome->processes_probed++;
        else if (started_unix_ms <= drop_in->written_unix_ms)
            outcome->processes_needing_restart++;
    }
}

/// One that was never written has only its unit.
static struct lh_error *add_outcomes(struct task *task, const drop_ins *list, Lh__Outcome deed)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct drop_in *drop_in = &list->items[i];
        Lh__UnitOutcome *outcome = lh_pb_new(&task->arena, &lh__unit_outcome__descriptor);
        LH_TRY_ALLOC(outcome && LH_PB_ADD(&task->arena, task->result, units, outcome));
        outcome->unit = drop_in->unit;
        outcome->outcome = deed;
        outcome->service = (char *)drop_in->service;
        if (drop_in->sample_bytes)
            LH_PB_SET(outcome, sample_bytes, drop_in->sample_bytes);
        if (drop_in->until_unix_ms)
            LH_PB_SET(outcome, until_unix_ms, drop_in->until_unix_ms);
    }
    if (!list->count || deed == LH__OUTCOME__REFUSED)
        return NULL;
    return proc_walk(count_process, &(struct census){list, task->result->units});
}

/// Takes `refusal`, which may be NULL.
static struct lh_error *answer(struct task *task, struct drop_in drop_in, Lh__Outcome deed,
                               struct lh_error *refusal)
{
    char *reason = refusal ? task_reason(task, refusal) : NULL;
    if (reason) {
        drop_in = (struct drop_in){.unit = drop_in.unit};
        deed = LH__OUTCOME__REFUSED;
    }
    lh_log(LH_LOG_INFO, "%s: %s%s%s", drop_in.unit,
           lh_pb_enum_name(&lh__outcome__descriptor, (int)deed).text, reason ? ": " : "",
           reason ? reason : "");
    LH_TRY(add_outcomes(task, &(drop_ins){.items = &drop_in, .count = 1}, deed));
    task->result->units[0]->reason = reason;
    return NULL;
}

static struct lh_error *check_unit(const struct unit_facts *facts)
{
    if (strcmp(facts->load_state, "loaded") != 0)
        return lh_error_new(LH_FAILED, "systemd says that the unit is %s", facts->load_state);
    for (size_t i = 0; i < facts->unset_names.count; i++)
        if (strcmp(facts->unset_names.items[i], "LD_PRELOAD") == 0)
            return lh_error_new(LH_UNSUPPORTED, "the unit has UnsetEnvironment=LD_PRELOAD");
    return NULL;
}

static struct lh_error *plan(struct task *task, const struct unit_facts *facts,
                             struct drop_in *drop_in)
{
    const Lh__Sampling *sampling = task->command->enable->sampling;
    LH_TRY(lh_unit_name(&task->arena, facts->name, &drop_in->unit));
    drop_in->address = task->node->address;
    drop_in->no_follow_exec = sampling->no_follow_exec;
    drop_in->sample_bytes =
        policy_sample_bytes(&task->node->policy, sampling, LH_DEFAULT_SAMPLE_BYTES);
    if (sampling->has_for_ms)
        drop_in->until_unix_ms =
            (lh_now_unix_ms() + sampling->for_ms + LH_SECOND_MS - 1) / LH_SECOND_MS * LH_SECOND_MS;
    drop_in->service = sampling->service
                           ? sampling->service
                           : systemd_variable(&facts->environment, "LEAKHOUND_SERVICE");
    size_t stem = LH_MIN(strcspn(drop_in->unit, "@"), strlen(drop_in->unit) - strlen(".service"));
    if (!drop_in->service)
        LH_TRY_ALLOC(drop_in->service = lh_arena_copy(&task->arena, drop_in->unit, stem));
    return NULL;
}

static struct lh_error *try_enable(struct task *task, struct drop_in *drop_in, bool *is_absent)
{
    const struct node *node = task->node;
    struct unit_facts facts;
    LH_TRY(policy_permit(&node->policy, POLICY_ENABLE));
    LH_TRY(policy_permit_sampling(&node->policy, task->command->enable->sampling));
    LH_TRY(systemd_show(&node->systemd, &task->arena, drop_in->unit, &facts));
    if ((*is_absent = strcmp(facts.load_state, "not-found") == 0))
        return NULL;
    LH_TRY(check_unit(&facts));
    LH_TRY(plan(task, &facts, drop_in));
    char *probe_path;
    LH_TRY(lh_preload_find_probe(&task->arena, &probe_path));
    LH_TRY(drop_in_install(&node->systemd, drop_in, probe_path, &facts));
    drop_in->written_unix_ms = lh_now_unix_ms();
    return NULL;
}

/// Most nodes of a fleet lack any one unit, so that is no refusal: they answer with none.
static struct lh_error *enable(struct task *task)
{
    struct drop_in drop_in = {0};
    LH_TRY(lh_sampling_check(task->command->enable->sampling));
    LH_TRY(lh_unit_name(&task->arena, task->command->enable->unit, &drop_in.unit));
    bool is_absent = false;
    struct lh_error *refusal = try_enable(task, &drop_in, &is_absent);
    return is_absent ? refusal : answer(task, drop_in, LH__OUTCOME__ENABLED, refusal);
}

static bool try_read(struct task *task, const char *unit, struct drop_in *drop_in)
{
    return lh_succeeded(drop_in_read(&task->node->systemd, &task->arena, unit, drop_in));
}

/// By the name given, or else by the one that it is an alias of.
static bool find_drop_in(struct task *task, const char *unit, struct drop_in *drop_in)
{
    if (try_read(task, unit, drop_in))
        return true;
    struct unit_facts facts;
    char *name = NULL;
    if (!task->node->policy.allows[POLICY_ENABLE])
        return false;
    struct lh_error *err = systemd_show(&task->node->systemd, &task->arena, unit, &facts);
    if (!err)
        err = lh_unit_name(&task->arena, facts.name, &name);
    bool is_found = !err && try_read(task, name, drop_in);
    lh_error_free(err);
    return is_found;
}

/// An agent may always undo its own work, but another agent's only if it may enable.
static struct lh_error *disable(struct task *task)
{
    const struct node *node = task->node;
    char *unit;
    struct drop_in drop_in;
    LH_TRY(lh_unit_name(&task->arena, task->command->disable, &unit));
    if (!find_drop_in(task, unit, &drop_in))
        return NULL;
    struct lh_error *refusal = lh_text_equal(drop_in.address, node->address)
                                   ? NULL
                                   : policy_permit(&node->policy, POLICY_ENABLE);
    if (!refusal)
        refusal = drop_in_remove(&node->systemd, drop_in.unit);
    return answer(task, (struct drop_in){.unit = drop_in.unit}, LH__OUTCOME__DISABLED, refusal);
}

static struct lh_error *list_units(struct task *task)
{
    drop_ins list = {0};
    LH_TRY(drop_in_list(&task->node->systemd, &task->arena, task->node->address, &list));
    return add_outcomes(task, &list, LH__OUTCOME__ENABLED);
}

static struct lh_error *expire(struct task *task)
{
    const struct systemd *systemd = &task->node->systemd;
    drop_ins list = {0};
    LH_TRY(drop_in_list(systemd, &task->arena, task->node->address, &list));
    for (size_t i = 0; i < list.count; i++) {
        const struct drop_in *one = &list.items[i];
        if (!one->until_unix_ms || one->until_unix_ms > lh_now_unix_ms())
            continue;
        lh_log(LH_LOG_INFO, "%s: its time is over; disabling it", one->unit);
        lh_log_error(LH_LOG_WARNING, drop_in_remove(systemd, one->unit), "cannot disable %s",
                     one->unit);
    }
    return NULL;
}

bool enable_may_have_units(const struct node *node)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    drop_ins list = {0};
    lh_error_free(drop_in_list(&node->systemd, &arena, node->address, &list));
    return list.count || node->policy.allows[POLICY_ENABLE];
}

int64_t enable_next_expiry_unix_ms(const struct node *node)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    drop_ins list = {0};
    lh_error_free(drop_in_list(&node->systemd, &arena, node->address, &list));
    int64_t first_unix_ms = 0;
    for (size_t i = 0; i < list.count; i++) {
        int64_t until_unix_ms = list.items[i].until_unix_ms;
        if (until_unix_ms && (!first_unix_ms || until_unix_ms < first_unix_ms))
            first_unix_ms = until_unix_ms;
    }
    return first_unix_ms;
}

const struct task_steps enable_steps = {.work = enable};
const struct task_steps disable_steps = {.work = disable};
const struct task_steps units_steps = {.begin = list_units};
const struct task_steps expire_steps = {.work = expire};
