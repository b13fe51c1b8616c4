#include "agent/collect/census.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "agent/collect/counters/descriptors.h"
#include "agent/collect/origin.h"
#include "agent/collect/target.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"

enum {
    MOST_REPORTED = 16384,
    SHORTEST_LIFE_MS = LH_SECOND_MS, // most processes are gone by then, and are never looked into
    LONGEST_WAIT_MS = LH_MINUTE_MS,
    MOST_TRIED_PIDS = 1024, // beyond this, listing /proc is cheaper
};

enum standing { KERNEL_THREAD, UNEXAMINED, FOREIGN, WAITING, REPORTED };

struct bystander {
    pid_t pid;
    uid_t uid;
    enum standing standing;
    uint32_t walk; // the latest that saw it
    uint64_t start_ticks, image, key;
    int64_t started_boot_ms;
    int64_t cpu_ns; // just before it was last read
    struct address address;
    bool expects_probe;
    bool is_urgent;                    // someone is likely to be waiting to see it
    char *service, *command, *version; // in one block, which `service` owns
    const char *reason;
    int64_t started_unix_ms, reported_boot_ms;
    int pidfd; // -1 if its end is left to a glance
    struct gauge gauge;
    struct report_pace pace;
};

struct walk {
    struct census *census;
    bool is_count;
    const Lh__SnapshotCommand *asked;
    int64_t now_boot_ms;
    struct lh_error *failure;        // the first
    const struct sighting *sighting; // of the process in hand, if the scanner's are used
};

struct lh_error *census_start(struct census *census)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *boot;
    LH_TRY(proc_read_boot_id(&arena, &boot));
    census->boot_hash = lh_hash_text(0, boot);
    census->quota =
        (struct quota){.own_uid = census->roster->quota.own_uid, .most_processes = MOST_REPORTED};
    census->epoll = epoll_create1(EPOLL_CLOEXEC);
    return census->epoll < 0 ? lh_error_errno(errno, "cannot wait for processes") : NULL;
}

static void bystander_destroy(struct bystander *bystander)
{
    gauge_deinit(&bystander->gauge);
    lh_close(&bystander->pidfd);
    free(bystander->service);
    free(bystander);
}

void census_deinit(struct census *census)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&census->bystanders, &cursor));)
        bystander_destroy(entry->pointer);
    lh_map_deinit(&census->bystanders);
    quota_deinit(&census->quota);
    lh_close(&census->epoll);
}

/// The same for every agent of this boot, so that a restart makes no second record.
static uint64_t key_of(const struct census *census, pid_t pid, uint64_t start_ticks, uint64_t image)
{
    uint64_t process = lh_hash_add(lh_hash_add(census->boot_hash, (uint64_t)pid), start_ticks);
    return lh_hash_add(process, image) | 1;
}

static struct observation describe(const struct bystander *bystander)
{
    struct observation observation = {.process = LH__PROCESS_REPORT__INIT};
    Lh__ProcessReport *report = &observation.process;
    report->key = bystander->key;
    report->pid = bystander->pid;
    report->service = bystander->service;
    report->version = *bystander->version ? bystander->version : NULL;
    report->command = bystander->command;
    report->started_unix_ms = bystander->started_unix_ms;
    report->mode = LH__MODE__OFF;
    report->coverage = LH__COVERAGE__NONE;
    report->reason = (char *)bystander->reason;
    LH_PB_SET(report, gap, bystander->expects_probe ? LH__GAP__PROBE_BLOCKED : LH__GAP__NO_PROBE);
    return observation;
}

static void forget(struct census *census, struct bystander *bystander)
{
    if (bystander->standing == REPORTED)
        quota_release(&census->quota, bystander->uid);
    if (bystander->pidfd >= 0) {
        // A child of the agent may hold a copy, and closing would then leave it in the set.
        epoll_ctl(census->epoll, EPOLL_CTL_DEL, bystander->pidfd, NULL);
        census->spare_descriptors++;
    }
    lh_map_remove(&census->bystanders, (uint64_t)bystander->pid);
    bystander_destroy(bystander);
}

static bool is_ours(const struct bystander *bystander)
{
    return bystander->standing == WAITING || bystander->standing == REPORTED;
}

static bool admit(struct census *census, struct bystander *bystander, int64_t now_boot_ms)
{
    struct lh_error *full = quota_admit(&census->quota, bystander->uid, now_boot_ms);
    if (full) {
        lh_log_error(LH_LOG_DEBUG, full, "cannot report process %d", bystander->pid);
        return false;
    }
    bystander->standing = REPORTED;
    bystander->started_unix_ms = lh_now_unix_ms() - (lh_now_boot_ms() - bystander->started_boot_ms);
    return true;
}

static void end(struct census *census, struct bystander *bystander, bool by_exec)
{
    struct ending ending = {.reason = {"exec"}};
    if (!by_exec && is_ours(bystander))
        ending = gauge_explain_end(&bystander->gauge,
                                   &(struct process){.pid = bystander->pid,
                                                     .pidfd = bystander->pidfd,
                                                     .start_ticks = bystander->start_ticks});
    // However short its life, this is what people will come looking for.
    if (bystander->standing == WAITING && ending.is_oom_kill)
        admit(census, bystander, lh_now_boot_ms());
    if (bystander->standing == REPORTED) {
        struct observation observation = describe(bystander);
        ending_describe(&ending, lh_now_unix_ms(), &observation.process);
        gauge_describe(&bystander->gauge, &observation.process);
        lh_log_error(LH_LOG_WARNING, census->observed(census->owner, &observation),
                     "cannot report the end of process %d", bystander->pid);
    }
    forget(census, bystander);
}

static void follow(struct census *census, struct bystander *bystander)
{
    if (!census->spare_descriptors || (bystander->pidfd = process_open(bystander->pid)) < 0)
        return;
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = bystander};
    if (epoll_ctl(census->epoll, EPOLL_CTL_ADD, bystander->pidfd, &event) == 0)
        census->spare_descriptors--;
    else
        lh_close(&bystander->pidfd);
}

void census_take_ends(struct census *census)
{
    struct epoll_event events[64];
    int count = epoll_wait(census->epoll, events, LH_COUNT(events), 0);
    for (int i = 0; i < count; i++)
        end(census, events[i].data.ptr, false);
}

bool census_has_dying(const struct census *census)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&census->bystanders, &cursor));)
        if (is_ours(entry->pointer) && process_is_dying((pid_t)entry->key))
            return true;
    return false;
}

void census_visit(const struct census *census, resident_fn *visitor, void *context)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&census->bystanders, &cursor));) {
        const struct bystander *bystander = entry->pointer;
        if (!is_ours(bystander))
            continue;
        struct resident resident = {0, bystander->pid, bystander->service, bystander->version,
                                    bystander->gauge.cgroup};
        resident.identity = resident_identity(census->boot_hash, &resident, bystander->start_ticks);
        visitor(context, &resident);
    }
}

static bool keep_names(struct bystander *bystander, const struct origin *origin)
{
    const char *version = origin->version ? origin->version : "";
    char *names = malloc(strlen(origin->service) + strlen(origin->command) + strlen(version) + 3);
    if (!names)
        return false;
    bystander->service = names;
    bystander->command = stpcpy(names, origin->service) + 1;
    bystander->version = stpcpy(bystander->command, origin->command) + 1;
    stpcpy(bystander->version, version);
    return true;
}

/// A daemon has forked too, but its parent has left it.
static bool is_worker(const struct proc_stat *stat)
{
    struct proc_stat parent;
    return stat->is_fork && proc_try_stat(stat->parent, &parent) && parent.image == stat->image;
}

static struct lh_error *examine(struct census *census, struct bystander *bystander,
                                const struct proc_stat *stat)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct proc_status status;
    struct origin origin;
    if (!skips_pass(&census->roster->meter->skips, proc_read_status(bystander->pid, &status)))
        return NULL;
    LH_TRY(origin_find(census->roster, bystander->pid, stat, &arena, &origin));
    bystander->uid = status.user.uid;
    bystander->address = origin.address;
    bystander->standing = FOREIGN;
    if (!origin_is_ours(&origin, census->roster, status.user.uid))
        return NULL;
    LH_TRY_ALLOC(keep_names(bystander, &origin));
    bystander->standing = WAITING;
    census->arrivals++;
    follow(census, bystander);
    gauge_locate(&bystander->gauge, bystander->pid, stat);
    bystander->expects_probe = origin.expects_probe;
    bystander->is_urgent = (origin.expects_probe || origin.is_named) && !is_worker(stat);
    bystander->reason = origin.maps_probe
                            ? coverage_why_no_ledger(bystander->pid, stat)
                            : coverage_why_no_probe(bystander->pid, stat, origin.expects_probe);
    return NULL;
}

static bool is_asked_for(const struct walk *walk, const struct bystander *bystander)
{
    const Lh__SnapshotCommand *asked = walk->asked;
    return asked && (asked->counters || target_is_named(asked)) &&
           target_matches(asked, bystander->pid, bystander->service, bystander->version);
}

static struct lh_error *report(const struct walk *walk, struct bystander *bystander,
                               const struct proc_stat *stat, struct outline outline)
{
    struct census *census = walk->census;
    if (bystander->standing == WAITING && !admit(census, bystander, walk->now_boot_ms))
        return NULL;
    bystander->reported_boot_ms = walk->now_boot_ms;
    bool is_level = report_pace_note(&bystander->pace, outline);
    const Lh__SnapshotCommand *asked = is_asked_for(walk, bystander) ? walk->asked : NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct gauge_request request = {
        .pid = bystander->pid,
        .key = bystander->key,
        .time_unix_ms = lh_now_unix_ms(),
        .in_depth = asked && asked->counters && target_is_named(asked),
        .level_stat = is_level && !asked ? stat : NULL,
        .level_open_files = outline.open_files,
    };
    struct observation observation = describe(bystander);
    observation.counters = gauge_read(&bystander->gauge, request, &arena);
    gauge_describe(&bystander->gauge, &observation.process);
    return census->observed(census->owner, &observation);
}

static bool is_of_age(const struct walk *walk, const struct bystander *bystander)
{
    int64_t least_ms = walk->asked ? 0 : SHORTEST_LIFE_MS;
    if (bystander->standing == WAITING && !bystander->is_urgent)
        least_ms = LH_MAX(SHORTEST_LIFE_MS, LH_MIN(walk->census->interval_ms, LONGEST_WAIT_MS));
    return (bystander->standing == UNEXAMINED || bystander->standing == WAITING) &&
           (!least_ms || walk->now_boot_ms - bystander->started_boot_ms >= least_ms);
}

/// Rounded, since walks are not exactly an interval apart.
static int64_t intervals_rested(const struct walk *walk, const struct bystander *bystander)
{
    int64_t interval_ms = walk->census->interval_ms;
    return (walk->now_boot_ms - bystander->reported_boot_ms + interval_ms / 2) / interval_ms;
}

static int64_t count_open_files(const struct walk *walk, pid_t pid)
{
    return walk->sighting && walk->sighting->descriptors
               ? walk->sighting->descriptors
               : descriptors_count(pid, &walk->census->roster->meter->skips);
}

static struct lh_error *report_if_due(const struct walk *walk, struct bystander *bystander,
                                      const struct proc_stat *stat)
{
    bool is_asked = is_asked_for(walk, bystander);
    if (!is_asked && bystander->standing == WAITING && !is_of_age(walk, bystander))
        return NULL;
    struct outline outline = {stat->resident_bytes, stat->virtual_bytes, stat->threads,
                              count_open_files(walk, bystander->pid)};
    if (gauge_has_news(&bystander->gauge))
        bystander->pace = (struct report_pace){0};
    bool is_due = is_asked ||
                  report_pace_is_due(&bystander->pace, outline, intervals_rested(walk, bystander));
    return is_due ? report(walk, bystander, stat, outline) : NULL;
}

static struct bystander *enrol(struct census *census, pid_t pid, const struct proc_stat *stat)
{
    struct bystander *bystander = malloc(sizeof *bystander);
    if (!bystander || !lh_map_put(&census->bystanders, (uint64_t)pid, bystander)) {
        free(bystander);
        return NULL;
    }
    *bystander = (struct bystander){.pid = pid,
                                    .standing = stat->is_kernel_thread ? KERNEL_THREAD : UNEXAMINED,
                                    .walk = census->walk,
                                    .start_ticks = stat->start_ticks,
                                    .image = stat->image,
                                    .key = key_of(census, pid, stat->start_ticks, stat->image),
                                    .started_boot_ms = proc_started_boot_ms(stat),
                                    .pidfd = -1,
                                    .gauge.meter = census->roster->meter};
    return bystander;
}

/// Ends the bystander, unless it is what the pid now shows.
static bool lives_on(struct census *census, struct bystander *bystander,
                     const struct proc_stat *stat)
{
    if (stat->has_ended || stat->start_ticks != bystander->start_ticks)
        end(census, bystander, false);
    else if (stat->image && stat->image != bystander->image)
        end(census, bystander, true);
    else
        return true;
    return false;
}

/// A process that has not run has neither grown nor called exec.
static bool may_rest(const struct walk *walk, const struct bystander *bystander, int64_t cpu_ns)
{
    if (walk->asked || cpu_ns <= 0 || cpu_ns != bystander->cpu_ns)
        return false;
    if (bystander->standing == FOREIGN)
        return !bystander->address.is_home;
    return bystander->standing == REPORTED && !gauge_has_news(&bystander->gauge) &&
           intervals_rested(walk, bystander) < bystander->pace.rest_intervals;
}

static struct lh_error *look_at(const struct walk *walk, pid_t pid, struct bystander *bystander)
{
    struct census *census = walk->census;
    struct proc_stat stat;
    int64_t cpu_ns = walk->sighting ? walk->sighting->cpu_ns : proc_cpu_ns(pid);
    if (roster_running(census->roster, pid) || (bystander && may_rest(walk, bystander, cpu_ns)) ||
        !skips_pass(&census->roster->meter->skips, proc_read_stat(pid, &stat)))
        return NULL;
    if (!bystander || !lives_on(census, bystander, &stat)) {
        if (stat.has_ended)
            return NULL;
        LH_TRY_ALLOC(bystander = enrol(census, pid, &stat));
    }
    bystander->cpu_ns = cpu_ns;
    // The `up` that had it may have stopped.
    if (bystander->standing == FOREIGN && bystander->address.is_home &&
        roster_takes(census->roster, bystander->address, bystander->uid))
        bystander->standing = UNEXAMINED;
    if (bystander->standing == UNEXAMINED && is_of_age(walk, bystander))
        LH_TRY(examine(census, bystander, &stat));
    return is_ours(bystander) ? report_if_due(walk, bystander, &stat) : NULL;
}

static void visit(void *context, pid_t pid)
{
    struct walk *walk = context;
    struct bystander *bystander = lh_map_get(&walk->census->bystanders, (uint64_t)pid);
    if (bystander) {
        bystander->walk = walk->census->walk;
        if (bystander->standing == KERNEL_THREAD || !(walk->is_count || is_of_age(walk, bystander)))
            return;
    }
    struct lh_error *err = look_at(walk, pid, bystander);
    if (walk->failure)
        lh_error_free(err);
    else
        walk->failure = err;
}

static struct lh_error *end_the_unseen(struct census *census)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(struct bystander *) gone = {0};
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&census->bystanders, &cursor));)
        if (((struct bystander *)entry->pointer)->walk != census->walk)
            LH_TRY_ALLOC(LH_PUSH(&arena, &gone, entry->pointer));
    for (size_t i = 0; i < gone.count; i++)
        end(census, gone.items[i], false);
    return NULL;
}

/// With no `scanner`, it lists /proc itself.
static struct lh_error *take_walk(struct walk walk, const struct scanner *scanner)
{
    walk.census->walk++;
    walk.census->latest_pid = scanner ? scanner->latest_pid : proc_latest_pid();
    quota_tidy(&walk.census->quota, walk.now_boot_ms);
    if (!scanner)
        LH_TRY(proc_walk(visit, &walk));
    for (size_t i = 0; scanner && i < scanner->sightings.count; i++) {
        walk.sighting = &scanner->sightings.items[i];
        visit(&walk, walk.sighting->pid);
    }
    lh_log_error(LH_LOG_WARNING, walk.failure, "cannot report a process");
    return end_the_unseen(walk.census);
}

static bool has_unfollowed(const struct census *census)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&census->bystanders, &cursor));)
        if (is_ours(entry->pointer) && ((const struct bystander *)entry->pointer)->pidfd < 0)
            return true;
    return false;
}

static struct lh_error *visit_the_young(struct walk *walk)
{
    struct census *census = walk->census;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(struct bystander *) young = {0};
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&census->bystanders, &cursor));)
        if (is_of_age(walk, entry->pointer))
            LH_TRY_ALLOC(LH_PUSH(&arena, &young, entry->pointer));
    for (size_t i = 0; i < young.count; i++) {
        struct bystander *bystander = young.items[i];
        if (bystander->standing == UNEXAMINED && proc_cpu_ns(bystander->pid) < 0)
            forget(census, bystander);
        else
            visit(walk, bystander->pid);
    }
    return NULL;
}

struct lh_error *census_glance(struct census *census, int64_t now_boot_ms)
{
    struct walk walk = {.census = census, .now_boot_ms = now_boot_ms};
    pid_t former = census->latest_pid, latest = proc_latest_pid();
    if (!former || latest < former || latest - former > MOST_TRIED_PIDS || has_unfollowed(census) ||
        proc_cpu_ns(getpid()) < 0)
        return take_walk(walk, NULL);
    census->latest_pid = latest;
    LH_TRY(visit_the_young(&walk));
    // From the former, which may have been given out but not yet in use.
    for (pid_t pid = former; pid <= latest; pid++)
        if (proc_cpu_ns(pid) >= 0)
            visit(&walk, pid);
    lh_log_error(LH_LOG_WARNING, walk.failure, "cannot report a process");
    return NULL;
}

struct lh_error *census_count(struct census *census, const struct scanner *scanner,
                              const Lh__SnapshotCommand *asked, int64_t now_boot_ms)
{
    struct walk walk = {
        .census = census, .is_count = true, .asked = asked, .now_boot_ms = now_boot_ms};
    return take_walk(walk, scanner->is_whole ? scanner : NULL);
}

bool census_has_reported(const struct census *census, pid_t pid)
{
    const struct bystander *bystander = lh_map_get(&census->bystanders, (uint64_t)pid);
    return bystander && bystander->standing == REPORTED;
}

uint64_t census_hand_over(struct census *census, const struct watch *watch)
{
    const struct process *process = &watch->process;
    struct bystander *bystander = lh_map_get(&census->bystanders, (uint64_t)process->pid);
    bool is_same_process =
        bystander && (!process->start_ticks || process->start_ticks == bystander->start_ticks);
    // Where the kernel does not show the image, only an exec brings a probe that nobody expected.
    bool is_same_image =
        is_same_process &&
        (process->image && bystander->image ? process->image == bystander->image
                                            : bystander->expects_probe || watch->identity.attached);
    if (is_same_image && bystander->standing == REPORTED) {
        uint64_t key = bystander->key;
        forget(census, bystander);
        return key;
    }
    if (bystander)
        end(census, bystander, is_same_process);
    bool is_old = lh_now_unix_ms() - process->started_unix_ms >= SHORTEST_LIFE_MS;
    return is_old ? key_of(census, process->pid, process->start_ticks, process->image) : 0;
}
