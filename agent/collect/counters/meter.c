#include "agent/collect/counters/meter.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

#include "agent/collect/counters/descriptors.h"
#include "agent/collect/counters/kernel_text.h"
#include "agent/collect/counters/smaps.h"
#include "agent/collect/dotnet/runtime.h"
#include "base/clock.h"
#include "base/hash.h"

enum { FEWEST_DOTNET_THREADS = 4 };

static int64_t read_most_mappings(struct meter *meter)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    return kernel_number(skips_read_if_there(&meter->skips, &arena, "/proc/sys/vm/max_map_count"));
}

void meter_init(struct meter *meter, int64_t interval_ms)
{
    *meter = (struct meter){.interval_ms = interval_ms, .cgroups.skips = &meter->skips};
    meter->cgroups.mount = cgroup_mount_find(&meter->arena, &meter->skips);
    meter->most_mappings = read_most_mappings(meter);
    oom_watch_init(&meter->oom, &meter->cgroups);
}

void meter_deinit(struct meter *meter)
{
    runtimes_deinit(&meter->runtimes);
    oom_watch_deinit(&meter->oom);
    cgroups_deinit(&meter->cgroups);
    lh_arena_deinit(&meter->arena);
}

void meter_begin_turn(struct meter *meter)
{
    meter->cgroups.turn++;
}

static Lh__CounterReport *report_of(const struct lh_sample *sample, int64_t time_unix_ms,
                                    struct lh_arena *arena)
{
    Lh__CounterReport *report = lh_pb_new(arena, &lh__counter_report__descriptor);
    struct lh_bytes body;
    bool is_packed = lh_succeeded(lh_sample_pack(arena, sample, &body));
    if (!report || !is_packed)
        return NULL;
    report->time_unix_ms = time_unix_ms;
    report->body = lh_pb_of_bytes(body);
    return report;
}

const Lh__CounterReport *meter_read_node(struct meter *meter, bool in_depth, struct lh_arena *arena)
{
    struct lh_sample sample = {0};
    meter->most_mappings = read_most_mappings(meter);
    node_read(&meter->node, in_depth, &meter->skips, arena, &sample);
    return report_of(&sample, lh_now_unix_ms(), arena);
}

void gauge_deinit(struct gauge *gauge)
{
    if (gauge->pace.samples_growing)
        gauge->meter->growing--;
    cgroup_release(gauge->cgroup);
    runtime_destroy(gauge->runtime);
    *gauge = (struct gauge){.meter = gauge->meter};
}

void gauge_locate(struct gauge *gauge, pid_t pid, const struct proc_stat *stat)
{
    struct meter *meter = gauge->meter;
    snprintf(gauge->command, sizeof gauge->command, "%.15s", stat->command);
    gauge->started_boot_ms = proc_started_boot_ms(stat);
    if (!meter->cgroups.mount.folder || stat->is_exiting) // v1 then shows the root
        return;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *membership = skips_read(&meter->skips, &arena, proc_path(pid, "cgroup").text);
    if (!membership)
        return;
    const char *folder = cgroup_folder_parse(&arena, &meter->cgroups.mount, membership);
    struct cgroup *former = gauge->cgroup;
    gauge->cgroup = folder ? cgroups_get(&meter->cgroups, folder) : NULL;
    cgroup_release(former);
}

/// A process whose size and counts of faults are as they were has the same pages, or all but a few,
/// so its status can wait for as long as a survey does.
static bool read_sizes(struct gauge *gauge, struct gauge_request request,
                       const struct proc_stat *stat)
{
    const int64_t signs[] = {stat->resident_bytes, stat->virtual_bytes, stat->minor_faults,
                             stat->major_faults};
    uint64_t digest = 0;
    for (size_t i = 0; i < LH_COUNT(signs); i++)
        digest = lh_hash_add(digest, (uint64_t)signs[i]);
    int64_t now_boot_ms = lh_now_boot_ms();
    if (request.level_stat && !stat->is_exiting && digest == gauge->stat_digest &&
        now_boot_ms < gauge->sizes_due_boot_ms)
        return true;
    struct proc_status status;
    if (!skips_pass(&gauge->meter->skips, proc_read_status(request.pid, &status)) ||
        !status.has_memory)
        return false;
    gauge->stat_digest = digest;
    gauge->sizes_due_boot_ms = now_boot_ms + PACE_LEVEL_INTERVALS * gauge->meter->interval_ms;
    gauge->sizes =
        (struct gauge_sizes){status.private_bytes, status.resident_bytes, status.virtual_bytes,
                             status.peak_bytes,    status.swapped_bytes,  status.shared_bytes};
    return true;
}

static void add_sizes(const struct proc_stat *stat, const struct gauge_sizes *sizes,
                      struct lh_sample *sample)
{
    lh_sample_add(sample, LH_COUNTER_PRIVATE, sizes->private_bytes);
    lh_sample_add(sample, LH_COUNTER_RESIDENT, sizes->resident_bytes);
    lh_sample_add(sample, LH_COUNTER_VIRTUAL, sizes->virtual_bytes);
    lh_sample_add(sample, LH_COUNTER_PEAK, sizes->peak_bytes);
    lh_sample_add(sample, LH_COUNTER_SWAPPED, sizes->swapped_bytes);
    lh_sample_add(sample, LH_COUNTER_SHARED, sizes->shared_bytes);
    lh_sample_add(sample, LH_COUNTER_THREADS, stat->threads);
    lh_sample_add(sample, LH_COUNTER_MINOR_FAULTS, stat->minor_faults);
    lh_sample_add(sample, LH_COUNTER_MAJOR_FAULTS, stat->major_faults);
}

static void read_limits(struct gauge *gauge, pid_t pid, struct lh_arena *arena)
{
    const char *limits = skips_read(&gauge->meter->skips, arena, proc_path(pid, "limits").text);
    gauge->virtual_limit_bytes = kernel_field(limits, "Max address space");
    gauge->open_files_limit = kernel_field(limits, "Max open files");
}

static void add_limits(const struct gauge *gauge, struct lh_sample *sample)
{
    sample_add_known(sample, LH_COUNTER_VIRTUAL_LIMIT, gauge->virtual_limit_bytes);
    sample_add_known(sample, LH_COUNTER_OPEN_FILES_LIMIT, gauge->open_files_limit);
    sample_add_known(sample, LH_COUNTER_MAPPINGS_LIMIT, gauge->meter->most_mappings);
}

static int64_t cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/// False if that was not due.
static bool look_deeper(struct gauge *gauge, struct gauge_request request, struct outline outline,
                        struct lh_arena *arena, struct lh_sample *sample)
{
    struct meter *meter = gauge->meter;
    int64_t now_boot_ms = lh_now_boot_ms();
    bool was_growing = gauge->pace.samples_growing > 0;
    enum depth depth = depth_pace_choose(&gauge->pace, outline, meter->growing, now_boot_ms);
    meter->growing += (gauge->pace.samples_growing > 0) - was_growing;
    if (depth == DEPTH_OUTLINE && !request.in_depth)
        return false;
    int64_t began_us = cpu_us();
    smaps_read(request.pid, depth == DEPTH_FULL || request.in_depth, &meter->skips, sample);
    if (outline.open_files >= 0)
        descriptors_survey(request.pid, outline.open_files, &meter->skips, arena, sample);
    depth_pace_charge(&gauge->pace, cpu_us() - began_us, now_boot_ms, meter->interval_ms);
    return true;
}

/// A program may start its runtime late, so it is looked for again, ever more rarely.
static void add_runtime(struct gauge *gauge, pid_t pid, const struct proc_stat *stat,
                        struct lh_sample *sample)
{
    if (!gauge->is_dotnet && stat->threads >= FEWEST_DOTNET_THREADS &&
        __builtin_popcount(++gauge->runtime_looks) == 1)
        gauge->is_dotnet = dotnet_runs_in(pid);
    struct runtimes *runtimes = &gauge->meter->runtimes;
    if (!gauge->is_dotnet || !runtimes->period_ms)
        return;
    int64_t now_boot_ms = lh_now_boot_ms();
    if (!gauge->runtime)
        gauge->runtime =
            runtime_create(runtimes, (struct dotnet_process){pid, stat->start_ticks}, now_boot_ms);
    if (gauge->runtime)
        runtime_sample(gauge->runtime, now_boot_ms, sample);
}

const Lh__CounterReport *gauge_read(struct gauge *gauge, struct gauge_request request,
                                    struct lh_arena *arena)
{
    struct meter *meter = gauge->meter;
    struct proc_stat stat = request.level_stat ? *request.level_stat : (struct proc_stat){0};
    if ((!request.level_stat && !skips_pass(&meter->skips, proc_read_stat(request.pid, &stat))) ||
        !read_sizes(gauge, request, &stat))
        return NULL;
    struct outline outline = {gauge->sizes.private_bytes, gauge->sizes.virtual_bytes, stat.threads,
                              request.level_stat ? request.level_open_files
                                                 : descriptors_count(request.pid, &meter->skips)};
    struct lh_sample sample = {0};
    add_sizes(&stat, &gauge->sizes, &sample);
    sample_add_known(&sample, LH_COUNTER_OPEN_FILES, outline.open_files);
    bool is_deep = look_deeper(gauge, request, outline, arena, &sample);
    if (is_deep || !request.level_stat) {
        gauge_locate(gauge, request.pid, &stat);
        read_limits(gauge, request.pid, arena);
    }
    add_limits(gauge, &sample);
    cgroup_read(gauge->cgroup, &sample);
    add_runtime(gauge, request.pid, &stat, &sample);
    // What a process shows while it is torn down would pass for a sudden fall.
    if (is_deep && !stat.is_exiting &&
        (!skips_pass(&meter->skips, proc_read_stat(request.pid, &stat)) || stat.is_exiting))
        return NULL;
    Lh__CounterReport *report = report_of(&sample, request.time_unix_ms, arena);
    if (report)
        LH_PB_SET(report, process, request.key);
    return report;
}

bool gauge_has_news(const struct gauge *gauge)
{
    return gauge->runtime && runtime_has_news(gauge->runtime);
}

void gauge_describe(const struct gauge *gauge, Lh__ProcessReport *report)
{
    if (!gauge->is_dotnet)
        return;
    report->runtime = ".NET";
    if (report->has_ended_unix_ms)
        return;
    if (gauge->runtime)
        report->runtime_reason = (char *)runtime_reason(gauge->runtime);
    else if (!gauge->meter->runtimes.period_ms)
        report->runtime_reason =
            "they are off on its node; set '" RUNTIMES_KEY " = yes' in its agent's config";
}

struct ending gauge_explain_end(struct gauge *gauge, const struct process *process)
{
    struct ending ending = {0};
    struct oom_suspect suspect = {process->pid, gauge->command, gauge->started_boot_ms,
                                  gauge->cgroup, OOM_UNKNOWN};
    int status;
    if (process_wait_status(process, &status)) {
        ending.reason = process_describe_status(status);
        suspect.was_sigkill = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? OOM_YES : OOM_NO;
    }
    enum oom_verdict verdict = oom_claim(&gauge->meter->oom, &suspect, &ending.resident_bytes);
    ending.is_oom_kill = verdict != NOT_OOM;
    if (verdict == SURELY_OOM)
        ending.reason = (struct lh_label){"OOM kill"};
    else if (verdict == PROBABLY_OOM)
        ending.reason = (struct lh_label){"likely OOM kill"};
    return ending;
}

void ending_describe(const struct ending *ending, int64_t now_unix_ms, Lh__ProcessReport *report)
{
    LH_PB_SET(report, ended_unix_ms, now_unix_ms);
    report->exit_reason = *ending->reason.text ? (char *)ending->reason.text : NULL;
    if (ending->resident_bytes)
        LH_PB_SET(report, last_resident_bytes, ending->resident_bytes);
}
