#include "agent/triggers/lookout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/triggers/sentry.h"
#include "agent/triggers/trigger_set.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "proto/dump.h"

enum {
    MOST_FAILURE_BYTES = 400,
    MOST_FILE_BYTES = 64 * LH_MIB,
    // A new process brings on a roll at once, so this only notices ends and changed limits.
    ROLL_MS = 7 * TRIPWIRE_LONGEST_WAIT_MS,
    MOST_FIRINGS_AT_ONCE = 4, // each costs a snapshot, and the loop has other work
};

struct lookout {
    struct lookout_config config;
    char *path;
    struct trigger_set set;
    struct sentry sentry;
    Lh__FiringReport *unacknowledged[LOOKOUT_MOST_UNACKNOWLEDGED]; // oldest first; on the heap
    size_t unacknowledged_count;
    int64_t worked_boot_ms, roll_due_boot_ms;
    uint64_t arrivals; // the collector's, at the latest roll
    bool cannot_save;
};

static struct sentry_time time_now(void)
{
    return (struct sentry_time){lh_now_boot_ms(), lh_now_unix_ms()};
}

static int64_t read_cpu_ns(LH_UNUSED void *context, pid_t pid)
{
    return proc_cpu_ns(pid);
}

static int64_t read_private_bytes(LH_UNUSED void *context, pid_t pid)
{
    struct proc_status status;
    return proc_try_status(pid, &status) && status.has_memory ? status.private_bytes : -1;
}

static void forget_firing(struct lookout *lookout, size_t at)
{
    lh__firing_report__free_unpacked(lookout->unacknowledged[at], NULL);
    for (lookout->unacknowledged_count--; at < lookout->unacknowledged_count; at++)
        lookout->unacknowledged[at] = lookout->unacknowledged[at + 1];
}

static struct lh_error *keep_firing(struct lookout *lookout, const Lh__FiringReport *firing)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes packed;
    LH_TRY(lh_pb_pack(&arena, &firing->base, &packed));
    Lh__FiringReport *copy = lh__firing_report__unpack(NULL, packed.len, packed.data);
    LH_TRY_ALLOC(copy);
    if (lookout->unacknowledged_count == LOOKOUT_MOST_UNACKNOWLEDGED)
        forget_firing(lookout, 0);
    lookout->unacknowledged[lookout->unacknowledged_count++] = copy;
    return NULL;
}

/// For a firing on the heap.
static void settle_dump(Lh__FiringReport *firing, const char *failure)
{
    firing->has_awaits_dump = firing->awaits_dump = false;
    if (!failure)
        return;
    free(firing->dump);
    firing->dump = NULL;
    firing->dump_failure = strndup(failure, LH_MIN(strlen(failure), MOST_FAILURE_BYTES));
}

static struct lh_error *write_state(struct lookout *lookout)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__TriggerState state = LH__TRIGGER_STATE__INIT;
    state.set = lookout->set.sent;
    state.unacknowledged = lookout->unacknowledged;
    state.n_unacknowledged = lookout->unacknowledged_count;
    LH_TRY(sentry_save(&lookout->sentry, time_now(), &arena, &state));
    struct lh_bytes packed;
    LH_TRY(lh_pb_pack(&arena, &state.base, &packed));
    return lh_file_replace(lookout->path, packed, 0600);
}

/// A full disk must not stop the triggers, so a failure is only logged.
static void save(struct lookout *lookout)
{
    struct lh_error *err = write_state(lookout);
    bool is_news = !lookout->cannot_save;
    lookout->cannot_save = err != NULL;
    lh_log_error(is_news ? LH_LOG_WARNING : LH_LOG_DEBUG, err,
                 "the triggers will not outlast a restart");
}

static struct lh_error *hold(struct lookout *lookout, const Lh__TriggerSet *sent)
{
    LH_AUTO(trigger_set_deinit) struct trigger_set other = {0};
    LH_TRY(trigger_set_init(&other, sent, lookout->config.dump_refusal));
    struct trigger_set former = lookout->set;
    lookout->set = other;
    other = former;
    const struct trigger_set *set = &lookout->set;
    sentry_set(&lookout->sentry, set->held.items, set->held.count);
    if (!set->held.count)
        sentry_end_roll(&lookout->sentry);
    lookout->roll_due_boot_ms = 0;
    for (size_t i = 0; i < set->holding->n_ignored; i++)
        lh_log(LH_LOG_WARNING, "ignoring a trigger: %s", set->holding->ignored[i]->reason);
    return NULL;
}

static struct lh_error *load(struct lookout *lookout)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena file = {0};
    struct lh_bytes packed;
    LH_TRY(lh_file_read(&file, lookout->path, MOST_FILE_BYTES, &packed));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_pb_arena_for(packed.len);
    Lh__TriggerState *state;
    LH_TRY(lh_pb_unpack(&arena, &lh__trigger_state__descriptor, packed, &state));
    LH_TRY(hold(lookout, state->set));
    for (size_t i = 0; i < state->n_unacknowledged; i++)
        LH_TRY(keep_firing(lookout, state->unacknowledged[i]));
    for (size_t i = 0; i < lookout->unacknowledged_count; i++)
        if (lookout->unacknowledged[i]->awaits_dump)
            settle_dump(lookout->unacknowledged[i], LH_DUMP_STOPPED);
    return sentry_restore(&lookout->sentry, time_now(), state);
}

struct lh_error *lookout_create(const struct lookout_config *config, struct lookout **lookout)
{
    struct lookout *made = calloc(1, sizeof *made);
    LH_TRY_ALLOC(*lookout = made);
    made->config = *config;
    made->sentry.senses = (struct sentry_senses){read_cpu_ns, read_private_bytes, NULL};
    if (asprintf(&made->path, "%s/triggers", config->state_folder) < 0) {
        made->path = NULL;
        return lh_error_no_memory();
    }
    if (access(made->path, F_OK) == 0)
        lh_log_error(LH_LOG_WARNING, load(made), "cannot use %s; the server will send the triggers",
                     made->path);
    return made->set.sent ? NULL : hold(made, &(Lh__TriggerSet)LH__TRIGGER_SET__INIT);
}

void lookout_destroy(struct lookout *lookout)
{
    if (!lookout)
        return;
    while (lookout->unacknowledged_count)
        forget_firing(lookout, lookout->unacknowledged_count - 1);
    sentry_deinit(&lookout->sentry);
    trigger_set_deinit(&lookout->set);
    free(lookout->path);
    free(lookout);
}

/// With the `count` unacknowledged firings from `first` on, but for those that wait for a dump.
static void report(struct lookout *lookout, Lh__TriggerHolding *holding, size_t first, size_t count)
{
    Lh__FiringReport *firings[LOOKOUT_MOST_UNACKNOWLEDGED];
    Lh__Report news = LH__REPORT__INIT;
    news.triggers = holding;
    news.firings = firings;
    for (size_t i = first; i < first + count; i++)
        if (!lookout->unacknowledged[i]->awaits_dump)
            firings[news.n_firings++] = lookout->unacknowledged[i];
    if (holding || news.n_firings)
        lookout->config.report(lookout->config.owner, &news);
}

void lookout_set_dump_refusal(struct lookout *lookout, const char *dump_refusal)
{
    if (dump_refusal == lookout->config.dump_refusal)
        return;
    lookout->config.dump_refusal = dump_refusal;
    lh_log_error(LH_LOG_WARNING, hold(lookout, lookout->set.sent), "cannot judge the triggers");
    report(lookout, lookout->set.holding, 0, 0);
}

struct lh_error *lookout_set(struct lookout *lookout, const Lh__TriggerSet *sent)
{
    if (sent->digest != lookout->set.sent->digest) {
        LH_TRY(hold(lookout, sent));
        lh_log(LH_LOG_INFO, "triggers held: %zu", lookout->set.held.count);
        save(lookout);
    }
    report(lookout, lookout->set.holding, 0, 0);
    return NULL;
}

void lookout_report_all(struct lookout *lookout)
{
    report(lookout, lookout->set.holding, 0, lookout->unacknowledged_count);
}

void lookout_conclude_dump(struct lookout *lookout, const char *name, const char *failure)
{
    for (size_t at = 0; at < lookout->unacknowledged_count; at++) {
        Lh__FiringReport *firing = lookout->unacknowledged[at];
        if (firing->awaits_dump && lh_text_equal(firing->dump, name)) {
            settle_dump(firing, failure);
            save(lookout);
            report(lookout, NULL, at, 1);
        }
    }
}

void lookout_acknowledge(struct lookout *lookout, const Lh__Ack *ack)
{
    size_t before = lookout->unacknowledged_count;
    for (size_t i = 0; i < ack->n_firings && i < LH_MAX_REPORTED_FIRINGS; i++)
        for (size_t at = lookout->unacknowledged_count; at-- > 0;)
            if (lookout->unacknowledged[at]->key == ack->firings[i])
                forget_firing(lookout, at);
    if (lookout->unacknowledged_count != before)
        save(lookout);
}

static bool has_arrivals(const struct lookout *lookout)
{
    return collector_arrivals(lookout->config.collector) != lookout->arrivals;
}

int64_t lookout_due_boot_ms(const struct lookout *lookout)
{
    if (!lookout->set.held.count)
        return INT64_MAX;
    int64_t due_boot_ms = LH_MIN(lookout->roll_due_boot_ms, lookout->sentry.due_boot_ms);
    if (has_arrivals(lookout) || lookout->sentry.may_fire)
        due_boot_ms = LH_MIN(due_boot_ms, lookout->worked_boot_ms + TRIPWIRE_SHORTEST_WAIT_MS);
    return due_boot_ms;
}

struct roll {
    struct sentry *sentry;
    bool needs_limits;
    int64_t now_boot_ms, node_bytes;
};

static void meet(void *context, const struct resident *resident)
{
    const struct roll *roll = context;
    struct sentry_process process = {resident->identity, resident->pid, resident->service,
                                     resident->version, 0};
    if (roll->needs_limits)
        process.limit_bytes =
            cgroup_least_limit(resident->cgroup, roll->node_bytes, roll->now_boot_ms);
    lh_log_error(LH_LOG_WARNING, sentry_meet(roll->sentry, &process),
                 "cannot hold process %d to the triggers", resident->pid);
}

static void call_roll(struct lookout *lookout, int64_t now_boot_ms)
{
    struct roll roll = {&lookout->sentry, trigger_set_needs_limits(&lookout->set), now_boot_ms,
                        (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
    collector_visit(lookout->config.collector, meet, &roll);
    sentry_end_roll(&lookout->sentry);
    lookout->arrivals = collector_arrivals(lookout->config.collector);
    lookout->roll_due_boot_ms = (now_boot_ms / ROLL_MS + 1) * ROLL_MS;
}

static struct lh_error *take_snapshot(struct lookout *lookout, Lh__FiringReport *firing)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__SnapshotCommand which = LH__SNAPSHOT_COMMAND__INIT;
    LH_PB_SET(&which, pid, firing->pid);
    LH_PB_SET(&which, counters, true);
    snapshots_taken taken = {0};
    LH_TRY(collector_snapshot(lookout->config.collector, &which, &arena, &taken));
    if (taken.count) {
        LH_PB_SET(firing, process, taken.items[0].process);
        LH_PB_SET(firing, age_ms, taken.items[0].age_ms);
    } else if (process_is_dying((pid_t)firing->pid)) {
        firing->reason = "the process ended first";
    } else {
        firing->reason = "the process has no working probe, so its counters were read instead";
    }
    return NULL;
}

static struct lh_error *act(struct lookout *lookout, Lh__FiringReport firing)
{
    firing.key = lh_random();
    const Lh__Trigger *trigger = trigger_set_find(&lookout->set, firing.trigger_id);
    struct lh_dump_name name = lh_dump_name_new();
    struct lh_error *no_dump = NULL;
    // The dump starts first, as it races the OOM killer. A ledger outlasts its process.
    if (trigger->action == LH__TRIGGER__ACTION__DUMP) {
        no_dump = lookout->config.start_dump(lookout->config.owner, trigger, firing.pid, name.text);
        firing.dump = name.text;
        LH_PB_SET(&firing, awaits_dump, true);
    }
    struct lh_error *failure = take_snapshot(lookout, &firing);
    lh_log(LH_LOG_INFO, "trigger %s fired: process %" PRId64 " (%s) has %s", trigger->name,
           firing.pid, firing.service, lh_format_size(firing.private_bytes).text);
    if (failure)
        firing.reason = (char *)failure->message;
    struct lh_error *err = keep_firing(lookout, &firing);
    if (!err) {
        size_t at = lookout->unacknowledged_count - 1;
        if (no_dump)
            settle_dump(lookout->unacknowledged[at], no_dump->message);
        report(lookout, NULL, at, 1);
    }
    lh_error_free(failure);
    lh_error_free(no_dump);
    return err;
}

bool lookout_work(struct lookout *lookout)
{
    struct sentry_time now = time_now();
    if (now.boot_ms < lookout_due_boot_ms(lookout))
        return false;
    lookout->worked_boot_ms = now.boot_ms;
    if (now.boot_ms >= lookout->roll_due_boot_ms || has_arrivals(lookout))
        call_roll(lookout, now.boot_ms);
    sentry_look(&lookout->sentry, now.boot_ms);
    Lh__FiringReport firing;
    int fired = 0;
    for (; fired < MOST_FIRINGS_AT_ONCE && sentry_fire(&lookout->sentry, now, &firing); fired++)
        lh_log_error(LH_LOG_WARNING, act(lookout, firing), "cannot report a firing");
    if (lookout->sentry.is_unsaved)
        save(lookout);
    return fired > 0;
}
