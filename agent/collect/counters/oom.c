#include "agent/collect/counters/oom.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/counters/kernel_text.h"
#include "base/clock.h"
#include "base/file.h"

enum { KERNEL_LEVELS = 8, MOST_RECORDS_AT_ONCE = 16384 };
#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU

static int64_t bytes_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    int64_t bytes = at ? kernel_times(kernel_number(at + strlen(label)), LH_KIB) : 0;
    return LH_MAX(bytes, 0);
}

bool oom_parse_record(const char *record, struct oom_victim *victim)
{
    static const char killed[] = "Killed process ";
    // What programs write to the log has a facility, which puts its priority above the kernel's.
    int64_t priority = kernel_number(record);
    const char *at = strstr(record, killed);
    if (priority < 0 || priority >= KERNEL_LEVELS || !at)
        return false;
    int64_t pid = kernel_number(at + strlen(killed));
    const char *open = strchr(at, '('), *sizes = open ? strstr(open, " total-vm:") : NULL;
    const char *close = sizes ? memrchr(open, ')', (size_t)(sizes - open)) : NULL;
    if (pid <= 0 || pid > INT32_MAX || !close)
        return false;
    *victim = (struct oom_victim){.pid = (pid_t)pid,
                                  .resident_bytes = bytes_after(sizes, "anon-rss:") +
                                                    bytes_after(sizes, "file-rss:") +
                                                    bytes_after(sizes, "shmem-rss:")};
    snprintf(victim->command, sizeof victim->command, "%.*s", (int)(close - open - 1), open + 1);
    return true;
}

enum oom_verdict oom_judge(struct oom_evidence evidence)
{
    if (evidence.was_sigkill == OOM_NO || evidence.log_names_it == OOM_NO)
        return NOT_OOM;
    if (evidence.log_names_it == OOM_YES)
        return SURELY_OOM;
    if (evidence.cgroup_had_kill == OOM_YES)
        return evidence.was_sigkill == OOM_YES ? SURELY_OOM : PROBABLY_OOM;
    // A container's cgroup is often removed the moment that its process dies.
    return evidence.cgroup_had_kill == OOM_UNKNOWN && evidence.node_had_kill == OOM_YES &&
                   evidence.was_sigkill == OOM_YES
               ? PROBABLY_OOM
               : NOT_OOM;
}

static int64_t read_node_kills(const struct oom_watch *oom)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    return kernel_field(skips_read_if_there(oom->cgroups->skips, &arena, "/proc/vmstat"),
                        "oom_kill");
}

void oom_watch_init(struct oom_watch *oom, struct cgroups *cgroups)
{
    struct stat facts;
    *oom = (struct oom_watch){
        .cgroups = cgroups,
        .log_fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY),
        .shares_pids =
            stat("/proc/self/ns/pid", &facts) == 0 && facts.st_ino == FIRST_PID_NAMESPACE_INODE,
    };
    // A container may have put /dev/null or a console in its place.
    char record[8 * LH_KIB];
    if (oom->log_fd >= 0 &&
        (lseek(oom->log_fd, 0, SEEK_END) < 0 || read(oom->log_fd, record, sizeof record) == 0))
        lh_close(&oom->log_fd);
    oom->known_kills = oom->settled_kills = read_node_kills(oom);
}

void oom_watch_deinit(struct oom_watch *oom)
{
    if (oom->cgroups)
        lh_close(&oom->log_fd);
}

static void read_log(struct oom_watch *oom)
{
    char record[8 * LH_KIB];
    for (int i = 0; oom->log_fd >= 0 && i < MOST_RECORDS_AT_ONCE; i++) {
        ssize_t len = read(oom->log_fd, record, sizeof record - 1);
        if (len < 0 && errno == EAGAIN)
            return;
        if (len <= 0) {
            oom->log_has_gap = true;
            if (!len || (errno != EPIPE && errno != EINTR)) // EPIPE: records were overwritten
                lh_close(&oom->log_fd);
            continue;
        }
        record[len] = '\0';
        struct oom_victim victim;
        if (oom_parse_record(record, &victim)) {
            victim.heard_boot_ms = lh_now_boot_ms();
            oom->victims[oom->heard++ % OOM_MOST_VICTIMS] = victim;
        }
    }
    oom->log_has_gap = true;
}

/// In another pid namespace only the name can be compared, which can clear a process but not
/// convict it.
static struct oom_victim *find_victim(struct oom_watch *oom, const struct oom_suspect *suspect)
{
    size_t oldest = oom->heard - LH_MIN(oom->heard, OOM_MOST_VICTIMS);
    for (size_t i = oom->shares_pids ? oldest : LH_MAX(oldest, oom->forgotten); i < oom->heard;
         i++) {
        struct oom_victim *victim = &oom->victims[i % OOM_MOST_VICTIMS];
        if (victim->pid && victim->heard_boot_ms >= suspect->started_boot_ms &&
            (oom->shares_pids
                 ? victim->pid == suspect->pid
                 : strncmp(victim->command, suspect->command, sizeof victim->command - 1) == 0))
            return victim;
    }
    return NULL;
}

static enum oom_answer answer_of_count(int64_t kills)
{
    return kills < 0 ? OOM_UNKNOWN : kills ? OOM_YES : OOM_NO;
}

enum oom_verdict oom_claim(struct oom_watch *oom, const struct oom_suspect *suspect,
                           int64_t *resident_bytes)
{
    *resident_bytes = 0;
    if (suspect->was_sigkill == OOM_NO)
        return NOT_OOM;
    read_log(oom);
    struct oom_victim *victim = find_victim(oom, suspect);
    struct oom_evidence evidence = {.was_sigkill = suspect->was_sigkill};
    if (victim && oom->shares_pids)
        evidence.log_names_it = OOM_YES;
    else if (!victim && oom->log_fd >= 0 && !oom->log_has_gap &&
             oom->heard - oom->forgotten <= OOM_MOST_VICTIMS)
        evidence.log_names_it = OOM_NO;
    int64_t node_kills = oom->known_kills < 0 ? -1 : read_node_kills(oom) - oom->known_kills;
    evidence.node_had_kill = answer_of_count(node_kills);
    evidence.cgroup_had_kill = answer_of_count(cgroup_new_kills(suspect->cgroup));
    enum oom_verdict verdict = oom_judge(evidence);
    if (verdict == NOT_OOM)
        return verdict;
    cgroup_claim_kill(suspect->cgroup);
    oom->known_kills += node_kills > 0;
    if (victim) {
        *resident_bytes = victim->resident_bytes;
        victim->pid = 0;
    }
    return verdict;
}

bool oom_has_news(struct oom_watch *oom)
{
    read_log(oom);
    if (oom->heard != oom->forgotten || (oom->log_has_gap && oom->log_fd >= 0))
        return true;
    return oom->log_fd < 0 && read_node_kills(oom) != oom->settled_kills;
}

void oom_forget(struct oom_watch *oom)
{
    oom->forgotten = oom->heard;
    oom->log_has_gap = false;
    oom->known_kills = oom->settled_kills = read_node_kills(oom);
    cgroups_forget_kills(oom->cgroups);
}
