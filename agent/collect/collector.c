#include "agent/collect/collector.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "agent/collect/census.h"
#include "agent/collect/scanner.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

enum {
    MOST_PROCESSES = 8192,
    // Its ledger, its pidfd, its executable and its own /tmp; and a pidfd for one with no probe.
    DESCRIPTORS_A_PROCESS = 5,
    OTHER_DESCRIPTORS = MODULES_MOST_PINNED + OFFERS_MOST_SILENT + 64,
    FEWEST_PROCESSES = 16,
    POLL_MS = 500, // for the ends of processes that have no pidfd
    GLANCE_MS = 5 * LH_SECOND_MS,
    LONGEST_DYING_MS = LH_MINUTE_MS,
};

struct collector {
    struct collector_config config;
    struct meter meter;
    struct roster roster;
    struct offers *offers;
    struct scanner scanner;
    struct census census;
    struct crowd crowd;
    int epoll; // of the offers and the pidfds
    int64_t scan_due_boot_ms, glance_due_boot_ms, poll_due_boot_ms;
    int64_t kills_settled_boot_ms;
    uint64_t arrivals; // of watches
};

static size_t room_for_processes(const struct collector_config *config)
{
    long others = OTHER_DESCRIPTORS + (config->reads_dotnet_counters ? RUNTIMES_MOST_TRACES : 0);
    long room = (sysconf(_SC_OPEN_MAX) - others) / DESCRIPTORS_A_PROCESS;
    return (size_t)LH_MAX(room, FEWEST_PROCESSES);
}

static bool wake_on(struct collector *collector, int fd, struct watch *watch)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = watch};
    return epoll_ctl(collector->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

struct lh_error *collector_create(const struct collector_config *config,
                                  struct collector **collector)
{
    struct collector *made = malloc(sizeof *made);
    LH_TRY_ALLOC(*collector = made);
    size_t room = room_for_processes(config);
    *made = (struct collector){
        .config = *config,
        .roster = {.addressees = config->addressees,
                   .addressee_count = config->addressee_count,
                   .modules = config->modules,
                   .meter = &made->meter,
                   .quota = {.own_uid = geteuid(), .most_processes = LH_MIN(room, MOST_PROCESSES)}},
        .census = {.roster = &made->roster,
                   .interval_ms = config->cadence.interval_ms,
                   .observed = config->observed,
                   .owner = config->owner,
                   .spare_descriptors = room,
                   .epoll = -1},
        .crowd = {config->brief_processes, LH_MIN(config->cadence.interval_ms, LH_MINUTE_MS), {0}},
        .epoll = epoll_create1(EPOLL_CLOEXEC),
    };
    meter_init(&made->meter, config->cadence.interval_ms);
    LH_TRY(census_start(&made->census));
    LH_TRY(offers_create(config->addressees, config->addressee_count, &made->offers));
    struct runtimes *runtimes = &made->meter.runtimes;
    if (config->reads_dotnet_counters)
        LH_TRY(runtimes_switch_on(runtimes, config->cadence.interval_ms));
    if (!wake_on(made, offers_fd(made->offers), NULL) || !wake_on(made, made->census.epoll, NULL) ||
        (config->reads_dotnet_counters && !wake_on(made, runtimes->epoll, NULL)))
        return lh_error_errno(errno, "cannot wait for processes");
    return NULL;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    census_deinit(&collector->census);
    crowd_deinit(&collector->crowd);
    roster_deinit(&collector->roster);
    meter_deinit(&collector->meter);
    offers_destroy(collector->offers);
    scanner_deinit(&collector->scanner);
    lh_close(&collector->epoll);
    free(collector);
}

void collector_set_pace(struct collector *collector, int64_t interval_ms, int64_t first_interval_ms,
                        int64_t brief_processes)
{
    struct cadence *cadence = &collector->config.cadence;
    cadence->interval_ms = collector->census.interval_ms = collector->meter.interval_ms =
        interval_ms;
    cadence->first_interval_ms = first_interval_ms;
    collector->crowd.allowance = brief_processes;
    collector->crowd.adult_age_ms = LH_MIN(interval_ms, LH_MINUTE_MS);
    int64_t now_boot_ms = lh_now_boot_ms();
    int64_t due_boot_ms =
        cadence_next_boot_ms(cadence, now_boot_ms, now_boot_ms - cadence->origin_boot_ms);
    collector->scan_due_boot_ms = LH_MIN(collector->scan_due_boot_ms, due_boot_ms);
    for (size_t i = 0; i < collector->roster.watches.count; i++) {
        struct watch *watch = collector->roster.watches.items[i];
        due_boot_ms = cadence_next_boot_ms(cadence, now_boot_ms, watch->last_age_ms);
        watch->due_boot_ms = LH_MIN(watch->due_boot_ms, due_boot_ms);
    }
}

int collector_fd(const struct collector *collector)
{
    return collector->epoll;
}

int64_t collector_due_boot_ms(const struct collector *collector)
{
    int64_t due_boot_ms = LH_MIN(collector->scan_due_boot_ms, collector->glance_due_boot_ms);
    due_boot_ms = LH_MIN(due_boot_ms, runtimes_due_ms(&collector->meter.runtimes));
    for (size_t i = 0; i < collector->roster.watches.count; i++) {
        const struct watch *watch = collector->roster.watches.items[i];
        if (watch->is_finished)
            continue;
        due_boot_ms = LH_MIN(due_boot_ms, watch->due_boot_ms);
        if (watch->process.pidfd < 0)
            due_boot_ms = LH_MIN(due_boot_ms, collector->poll_due_boot_ms);
    }
    return due_boot_ms;
}

static void take_offers(struct collector *collector)
{
    offers_take(collector->offers, roster_admit_offered, &collector->roster);
}

static bool search_unwatched(void *context, pid_t pid)
{
    struct collector *collector = context;
    return roster_running(&collector->roster, pid) ||
           memfd_search(pid, roster_admit_found, &collector->roster);
}

static void scan(struct collector *collector, bool thorough)
{
    lh_log_error(LH_LOG_WARNING,
                 scanner_walk(&collector->scanner, thorough, search_unwatched, collector),
                 "looking for probed processes");
}

/// Finds out whether the image still runs. What the process published last may still be on its way,
/// so that is looked for after the bad news and before the verdict.
static void check_fate(struct collector *collector, struct watch *watch)
{
    if (process_has_ended(&watch->process)) {
        take_offers(collector);
        if (watch->fate == WATCH_RUNNING)
            watch->fate = WATCH_ENDED;
        return;
    }
    enum memfd_hold hold = watch_hold(watch);
    if (hold == MEMFD_OPEN && !watch_is_superseded(watch))
        return;
    uint32_t generation = watch->identity.generation;
    take_offers(collector);
    memfd_search(watch->process.pid, roster_admit_found, &collector->roster);
    if (hold == MEMFD_GONE && generation == watch->identity.generation)
        watch->fate = WATCH_REPLACED;
}

static void set_fault(struct watch *watch, struct lh_error *why)
{
    if (!*watch->fault)
        lh_log(LH_LOG_WARNING, "cannot watch process %d (%s): %s", watch->process.pid,
               watch->identity.service, why->message);
    snprintf(watch->fault, sizeof watch->fault, "%s", why->message);
    lh_text_clean(watch->fault);
    lh_error_free(why);
}

static struct lh_error *tell(struct collector *collector, struct watch *watch,
                             const struct compact_snapshot *snapshot, struct lh_arena *arena)
{
    struct observation observation;
    LH_TRY(watch_describe(watch, snapshot, arena, &observation));
    if (!watch->is_admitted)
        watch->is_admitted =
            !collector->config.left_out || crowd_admits(&collector->crowd, &observation.process,
                                                        lh_now_unix_ms(), lh_now_boot_ms());
    return watch->is_admitted ? collector->config.observed(collector->config.owner, &observation)
                              : NULL;
}

static void charge(struct collector *collector, struct watch *watch)
{
    struct quota *quota = &collector->roster.quota;
    uid_t uid = watch->process.user.uid;
    struct lh_error *err = quota_charge(quota, uid, watch_held_bytes(watch), &watch->charged_bytes);
    if (!err)
        return;
    watch_drop_reader(watch);
    lh_error_free(quota_charge(quota, uid, 0, &watch->charged_bytes));
    if (watch->fate == WATCH_RUNNING)
        set_fault(watch, err);
    else
        lh_error_free(err);
}

static void observe(struct collector *collector, struct watch *watch)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    if (!watch->is_followed) {
        watch->is_admitted |= census_has_reported(&collector->census, watch->process.pid);
        watch->former_key = census_hand_over(&collector->census, watch);
    }
    if (watch->ledger->reader) {
        LH_AUTO(compact_snapshot_deinit) struct compact_snapshot snapshot = {0};
        struct lh_error *err = watch_read(watch, &snapshot);
        if (!err)
            err = tell(collector, watch, &snapshot, &arena);
        ledger_drop_copies(watch->ledger->reader);
        if (err)
            set_fault(watch, err);
        else
            *watch->fault = '\0';
    }
    if (*watch->fault)
        lh_log_error(LH_LOG_WARNING, tell(collector, watch, NULL, &arena),
                     "cannot report process %d", watch->process.pid);
    charge(collector, watch);
}

static void plan_next(struct collector *collector, struct watch *watch, int64_t now_boot_ms)
{
    struct process *process = &watch->process;
    if (watch->fate != WATCH_RUNNING) {
        lh_log(LH_LOG_DEBUG, "process %d (%s) has ended", process->pid, watch->identity.service);
        watch->is_finished = true;
        epoll_ctl(collector->epoll, EPOLL_CTL_DEL, process->pidfd, NULL);
        process_deinit(process);
        return;
    }
    if (!watch->is_followed) {
        lh_log(LH_LOG_DEBUG, "watching process %d (%s)", process->pid, watch->identity.service);
        watch->is_followed = true;
        collector->arrivals++;
        if (!wake_on(collector, process->pidfd, watch))
            process_deinit(process);
    }
    watch->due_boot_ms =
        cadence_next_boot_ms(&collector->config.cadence, now_boot_ms, watch->last_age_ms);
    if (watch->order_ends_boot_ms > now_boot_ms)
        watch->due_boot_ms = LH_MIN(watch->due_boot_ms, watch->order_ends_boot_ms);
}

static bool is_due(const struct watch *watch, int64_t now_boot_ms)
{
    return !watch->is_finished &&
           (watch->fate != WATCH_RUNNING || watch->due_boot_ms <= now_boot_ms);
}

static void mark_ended_due(struct collector *collector, int64_t now_boot_ms)
{
    struct epoll_event events[64];
    int count = epoll_wait(collector->epoll, events, LH_COUNT(events), 0);
    for (int i = 0; i < count; i++)
        if (events[i].data.ptr)
            ((struct watch *)events[i].data.ptr)->due_boot_ms = 0;
    if (now_boot_ms < collector->poll_due_boot_ms)
        return;
    collector->poll_due_boot_ms = now_boot_ms + POLL_MS;
    for (size_t i = 0; i < collector->roster.watches.count; i++) {
        struct watch *watch = collector->roster.watches.items[i];
        if (!watch->is_finished && watch->process.pidfd < 0 && process_has_ended(&watch->process))
            watch->due_boot_ms = 0;
    }
}

static void observe_due(struct collector *collector, int64_t now_boot_ms)
{
    for (size_t i = 0; i < collector->roster.watches.count; i++) {
        struct watch *watch = collector->roster.watches.items[i];
        if (is_due(watch, now_boot_ms)) {
            observe(collector, watch);
            plan_next(collector, watch, now_boot_ms);
        }
        // The reporter never heard of it, and so will not ask for it to be forgotten.
        if (watch->is_finished && !watch->is_admitted) {
            roster_remove(&collector->roster, watch->identity.instance);
            i--;
        }
    }
}

static bool has_dying(const struct collector *collector)
{
    for (size_t i = 0; i < collector->roster.watches.count; i++) {
        const struct watch *watch = collector->roster.watches.items[i];
        if (!watch->is_finished && process_is_dying(watch->process.pid))
            return true;
    }
    return census_has_dying(&collector->census);
}

/// Forgets the OOM kills of processes that were not ours, so that none is held against a process
/// that is killed later. A large victim takes seconds to die.
static void settle_kills(struct collector *collector, int64_t now_boot_ms)
{
    if (oom_has_news(&collector->meter.oom)) {
        if (now_boot_ms - collector->kills_settled_boot_ms < LONGEST_DYING_MS &&
            has_dying(collector))
            return;
        oom_forget(&collector->meter.oom);
    }
    collector->kills_settled_boot_ms = now_boot_ms;
}

static void observe_node(struct collector *collector, bool in_depth)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const Lh__CounterReport *counters = meter_read_node(&collector->meter, in_depth, &arena);
    lh_log_error(LH_LOG_WARNING,
                 counters ? collector->config.node_observed(collector->config.owner, counters)
                          : lh_error_no_memory(),
                 "cannot report the node's counters");
}

void collector_tell_left_out(struct collector *collector)
{
    lh_log_error(LH_LOG_WARNING,
                 crowd_tell(&collector->crowd, lh_now_boot_ms(), collector->config.left_out,
                            collector->config.owner),
                 "cannot report how many processes were left out");
}

/// After the watches have been observed, so that a process with a new one has been handed over.
static void take_census(struct collector *collector, bool is_count,
                        const Lh__SnapshotCommand *asked)
{
    struct census *census = &collector->census;
    int64_t now_boot_ms = lh_now_boot_ms();
    collector->glance_due_boot_ms = now_boot_ms + GLANCE_MS;
    lh_log_error(LH_LOG_WARNING,
                 is_count ? census_count(census, &collector->scanner, asked, now_boot_ms)
                          : census_glance(census, now_boot_ms),
                 "looking for processes with no probe");
    settle_kills(collector, now_boot_ms);
    if (is_count)
        collector_tell_left_out(collector);
    if (asked ? asked->counters : is_count)
        observe_node(collector, asked != NULL);
}

void collector_work(struct collector *collector)
{
    struct roster *roster = &collector->roster;
    int64_t now_boot_ms = lh_now_boot_ms();
    meter_begin_turn(&collector->meter);
    take_offers(collector);
    runtimes_work(&collector->meter.runtimes, now_boot_ms);
    bool scans = now_boot_ms >= collector->scan_due_boot_ms;
    if (scans) {
        const struct cadence *cadence = &collector->config.cadence;
        collector->scan_due_boot_ms =
            cadence_next_boot_ms(cadence, now_boot_ms, now_boot_ms - cadence->origin_boot_ms);
        offers_tidy(collector->offers, now_boot_ms);
        quota_tidy(&roster->quota, now_boot_ms);
        scan(collector, false);
    }
    mark_ended_due(collector, now_boot_ms);
    // A check may add watches, which are then checked in their turn.
    for (size_t i = 0; i < roster->watches.count; i++) {
        struct watch *watch = roster->watches.items[i];
        if (watch->fate == WATCH_RUNNING && is_due(watch, now_boot_ms))
            check_fate(collector, watch);
    }
    observe_due(collector, now_boot_ms);
    census_take_ends(&collector->census);
    if (scans || now_boot_ms >= collector->glance_due_boot_ms)
        take_census(collector, scans, NULL);
}

void collector_visit(const struct collector *collector, resident_fn *visitor, void *context)
{
    for (size_t i = 0; i < collector->roster.watches.count; i++) {
        const struct watch *watch = collector->roster.watches.items[i];
        if (watch->fate != WATCH_RUNNING)
            continue;
        struct resident resident = {0, watch->process.pid, watch->identity.service,
                                    watch->identity.version, watch->gauge.cgroup};
        resident.identity =
            resident_identity(collector->census.boot_hash, &resident, watch->process.start_ticks);
        visitor(context, &resident);
    }
    census_visit(&collector->census, visitor, context);
}

uint64_t collector_arrivals(const struct collector *collector)
{
    return collector->arrivals + collector->census.arrivals;
}

static bool is_chosen(const struct watch *watch, const Lh__SnapshotCommand *which)
{
    return watch->fate == WATCH_RUNNING &&
           target_matches(which, watch->process.pid, watch->identity.service,
                          watch->identity.version);
}

static struct lh_error *list_taken(const struct roster *roster, const Lh__SnapshotCommand *which,
                                   struct lh_arena *arena, snapshots_taken *taken)
{
    const struct watch *unreadable = NULL;
    for (size_t i = 0; i < roster->watches.count; i++) {
        const struct watch *watch = roster->watches.items[i];
        if (!is_chosen(watch, which))
            continue;
        Lh__SnapshotTaken one = LH__SNAPSHOT_TAKEN__INIT;
        one.process = watch->identity.instance;
        one.age_ms = watch->last_age_ms;
        if (*watch->fault)
            unreadable = watch;
        else
            LH_TRY_ALLOC(LH_PUSH(arena, taken, one));
    }
    if (unreadable && !taken->count && !which->counters)
        return lh_error_new(LH_MALFORMED, "process %d: %s", unreadable->process.pid,
                            unreadable->fault);
    return NULL;
}

static void catch_up(struct collector *collector, const Lh__SnapshotCommand *which)
{
    struct roster *roster = &collector->roster;
    meter_begin_turn(&collector->meter);
    take_offers(collector);
    if (which->has_pid && which->pid > 0 && which->pid <= INT_MAX)
        search_unwatched(collector, (pid_t)which->pid);
    scan(collector, !which->has_pid);
    for (size_t i = 0; i < roster->watches.count; i++)
        if (roster->watches.items[i]->fate == WATCH_RUNNING)
            check_fate(collector, roster->watches.items[i]);
}

struct lh_error *collector_snapshot(struct collector *collector, const Lh__SnapshotCommand *which,
                                    struct lh_arena *arena, snapshots_taken *taken)
{
    struct roster *roster = &collector->roster;
    catch_up(collector, which);
    for (size_t i = 0; i < roster->watches.count; i++) {
        struct watch *watch = roster->watches.items[i];
        if (!is_chosen(watch, which))
            continue;
        watch->due_boot_ms = 0;
        watch->is_admitted = true;
        watch->is_asked_in_depth = which->counters && target_is_named(which);
    }
    observe_due(collector, lh_now_boot_ms());
    take_census(collector, true, which);
    return list_taken(roster, which, arena, taken);
}

bool collector_ask_fresh_counters(struct collector *collector, int64_t since_boot_ms)
{
    return runtimes_ask_fresh(&collector->meter.runtimes, since_boot_ms, lh_now_boot_ms());
}

bool collector_awaits_counters(const struct collector *collector)
{
    return runtimes_owe_fresh(&collector->meter.runtimes);
}

struct lh_error *collector_list(struct collector *collector, const Lh__SnapshotCommand *which,
                                struct lh_arena *arena, targets *found)
{
    catch_up(collector, which);
    observe_due(collector, lh_now_boot_ms());
    return target_list(&collector->roster, which, arena, found);
}

struct lh_error *collector_order(struct collector *collector, pid_t pid,
                                 const struct ledger_order *order)
{
    struct roster *roster = &collector->roster;
    roster->claimed = pid;
    take_offers(collector);
    struct watch *watch = roster_running(roster, pid);
    if (watch)
        check_fate(collector, watch);
    search_unwatched(collector, pid);
    roster->claimed = 0;
    if (!(watch = roster_running(roster, pid)))
        return lh_error_new(LH_NOT_FOUND, "process %d has no ledger", pid);
    if (!watch->ledger->reader)
        return lh_error_new(LH_MALFORMED, "process %d: %s", pid, watch->fault);
    if (order) {
        LH_TRY(ledger_write_order(watch->ledger->reader, order));
        watch->order_ends_boot_ms = order->deadline_boot_ms;
    }
    watch->due_boot_ms = 0;
    watch->is_admitted = true;
    observe_due(collector, lh_now_boot_ms());
    return NULL;
}

struct lh_error *collector_read_stack(struct collector *collector, uint64_t key,
                                      struct lh_arena *arena, uint64_t id,
                                      struct lh_raw_stack *stack)
{
    struct watch *watch = lh_map_get(&collector->roster.by_key, key);
    if (!watch)
        return lh_error_new(LH_NOT_FOUND, "the process is not watched");
    return watch_read_stack(watch, arena, id, stack);
}

void collector_forget(struct collector *collector, uint64_t key)
{
    roster_remove(&collector->roster, key);
}
