#include "agent/collect/coverage.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/collect/maps.h"
#include "agent/collect/proc/environment.h"
#include "agent/collect/proc/reach.h"
#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "proto/executable.h"

// Stacks, relocations and an allocator's spare pages explain a small difference, and chance does
// unless the memory is worth many samples.
enum { LEAST_TELLING_BYTES = 32 * LH_MIB, LEAST_TELLING_SAMPLES = 64, TELLING_RATIO = 8 };
enum { MOST_PRELOADS = 8 };

static struct lh_executable examine(pid_t pid, const char *path)
{
    LH_AUTO(lh_close) int pin = reach_pin(pid, path);
    LH_AUTO(lh_close) int fd = reach_open(pin);
    return lh_executable_examine(fd);
}

static struct lh_executable examine_program(pid_t pid)
{
    return examine(0, proc_path(pid, "exe").text);
}

const char *coverage_obstacle(pid_t pid)
{
    struct lh_executable program = examine_program(pid);
    return lh_executable_obstacle(&program);
}

const char *coverage_why_no_ledger(pid_t pid, const struct proc_stat *stat)
{
    const char *obstacle = coverage_obstacle(pid); // musl loads the probe, which stays idle
    if (obstacle)
        return obstacle;
    if (stat->is_fork)
        return "it has taken no sample since it was forked, and is seen from its first";
    return "its probe shows no ledger: the process closed it, or a limit or a seccomp "
           "filter prevents one";
}

static bool is_privileged(pid_t pid)
{
    Elf64_auxv_t entries[64];
    LH_AUTO(lh_close) int fd = open(proc_path(pid, "auxv").text, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, entries, sizeof entries);
    for (ssize_t i = 0; i < len / (ssize_t)sizeof *entries; i++)
        if (entries[i].a_type == AT_SECURE)
            return entries[i].a_un.a_val != 0;
    return false;
}

const char *coverage_why_no_probe(pid_t pid, const struct proc_stat *stat, bool expects_probe)
{
    if (stat->is_exiting)
        return "its first thread has ended, so the kernel no longer shows its program";
    if (!stat->image)
        return "the agent may not look into it, as it is set-uid or not dumpable; run the agent as "
               "root";
    struct lh_executable program = examine_program(pid);
    if (lh_executable_obstacle(&program))
        return lh_executable_obstacle(&program);
    if (lh_executable_blind_spot(&program))
        return lh_executable_blind_spot(&program);
    if (expects_probe && is_privileged(pid))
        return LH_PRIVILEGED_REASON;
    if (expects_probe)
        return "the loader could not open the probe that LD_PRELOAD names; check that the file is "
               "there for this process, and that its user may read it";
    return "the probe is not loaded; use 'leakhound attach', or start it with 'leakhound exec'";
}

struct preloaded {
    pid_t pid;
    const char *name;
    bool defines_malloc;
};

/// The loader has followed links such as libtcmalloc.so.4, so the file's name may be longer.
static bool examine_if_named(void *context, const struct mapping *mapping)
{
    struct preloaded *library = context;
    if (!mapping->is_code || !lh_text_starts_with(lh_base_name(mapping->path), library->name))
        return false;
    library->defines_malloc = examine(library->pid, mapping->path).defines_malloc;
    return true;
}

static bool has_allocator_ahead(pid_t pid)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *rest = lh_arena_strdup(&arena, environment_read(&arena, pid).preload);
    for (int i = 0; rest && i < MOST_PRELOADS; i++) {
        const char *name = strtok_r(rest, " :", &rest);
        if (!name || lh_text_equal(lh_base_name(name), RENDEZVOUS_PROBE_NAME))
            break;
        struct preloaded library = {.pid = pid, .name = name};
        if (strchr(name, '/'))
            library.defines_malloc = examine(pid, name).defines_malloc;
        else
            maps_search(pid, examine_if_named, &library);
        if (library.defines_malloc)
            return true;
    }
    return false;
}

void coverage_examine(struct coverage *coverage, pid_t pid)
{
    if (coverage->is_examined)
        return;
    coverage->is_examined = true;
    struct lh_executable program = examine_program(pid);
    coverage->blind_spot = lh_executable_blind_spot(&program);
    // An attached probe redirects calls, so its place in the order does not matter.
    if (!coverage->blind_spot && !coverage->was_attached && has_allocator_ahead(pid))
        coverage->blind_spot = "an allocator is preloaded ahead of the probe; put the probe first "
                               "in LD_PRELOAD, as 'leakhound exec' does";
}

/// Against the most that the heap has held, since an allocator may keep what was freed.
static bool heap_is_far_below(const struct coverage *coverage, int64_t sample_bytes)
{
    return coverage->private_bytes >= LEAST_TELLING_BYTES &&
           coverage->private_bytes / LEAST_TELLING_SAMPLES >= sample_bytes &&
           coverage->private_bytes / TELLING_RATIO > coverage->most_heap_bytes;
}

static const char *find_gap(const struct coverage *coverage,
                            const struct compact_snapshot *snapshot, Lh__Mode mode, Lh__Gap *gap)
{
    *gap = LH__GAP__SAMPLING_OFF;
    if (mode == LH__MODE__OFF)
        return "sampling is off, so new blocks are unseen; 'leakhound attach' turns it on";
    *gap = LH__GAP__OTHER_ALLOCATOR;
    if (coverage->blind_spot)
        return coverage->blind_spot;
    *gap = LH__GAP__LATE_START;
    if (coverage->was_attached)
        return "blocks from before the attach are unseen";
    if (coverage->was_off)
        return "blocks from while sampling was off are unseen";
    *gap = LH__GAP__OTHER_ALLOCATOR;
    if (coverage->has_managed_counters ||
        !heap_is_far_below(coverage, snapshot->heading.sample_bytes))
        *gap = snapshot->heading.lost_samples ? LH__GAP__LOST_SAMPLES : LH__GAP__NO_GAP;
    else if (coverage->is_dotnet)
        return "most of its memory is not from malloc, as is usual in .NET; 'leakhound snapshot "
               "--kind managed' shows the managed heap";
    else if (snapshot->live_bytes[LH__KIND__MMAP] > coverage->private_bytes / 2)
        return "most of its memory is not from malloc but mapped directly, as by a statically "
               "linked allocator or a managed heap; see 'leakhound top --kind mmap'";
    else
        return "most of its memory is not in the heap that the probe sees; it may have a "
               "statically linked allocator or a managed heap, or keep memory that it freed";
    return NULL;
}

struct lh_error *coverage_judge(struct coverage *coverage, const struct compact_snapshot *snapshot,
                                struct lh_arena *arena, Lh__ProcessReport *report)
{
    coverage->was_off |= report->mode == LH__MODE__OFF || snapshot->heading.resumed_age_ms;
    coverage->most_heap_bytes =
        LH_MAX(coverage->most_heap_bytes, snapshot->live_bytes[LH__KIND__HEAP]);
    const char *reason = find_gap(coverage, snapshot, report->mode, &report->gap);
    report->has_gap = report->gap != LH__GAP__NO_GAP;
    if (!report->has_gap)
        return NULL;
    bool is_blind = report->mode == LH__MODE__OFF || coverage->blind_spot;
    report->coverage =
        is_blind && !coverage->most_heap_bytes ? LH__COVERAGE__NONE : LH__COVERAGE__PARTIAL;
    report->reason = (char *)reason;
    if (snapshot->heading.lost_samples)
        LH_TRY_ALLOC(report->reason =
                         lh_arena_printf(arena, "the probe lost %s sample%s%s%s",
                                         lh_format_count(snapshot->heading.lost_samples).text,
                                         lh_plural(snapshot->heading.lost_samples),
                                         reason ? ", and " : "", reason ? reason : ""));
    return NULL;
}
