#include "agent/collect/proc/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

// Fields of /proc/PID/stat, numbered as in proc(5).
enum {
    STATE = 3,
    PARENT = 4,
    FLAGS = 9,
    MINOR_FAULTS = 10,
    MAJOR_FAULTS = 12,
    THREADS = 20,
    START_TIME = 22,
    VIRTUAL_BYTES = 23,
    RESIDENT_PAGES = 24,
    START_CODE = 26,
    START_STACK = 28,
    EXIT_CODE = 52,
};
enum { KERNEL_FLAG_EXITING = 4, KERNEL_FLAG_FORK = 0x40, KERNEL_FLAG_THREAD = 0x200000 };
enum { MAX_FILE_BYTES = LH_MIB, USUAL_FILE_BYTES = 4 * LH_KIB };

struct proc_path proc_path(pid_t pid, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

struct proc_path proc_path_of_fd(int fd)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static int64_t bounded(uint64_t number)
{
    return (int64_t)LH_MIN(number, INT64_MAX / 2);
}

struct lh_error *proc_parse_stat(const char *text, struct proc_stat *stat)
{
    // The command may hold brackets and spaces of its own.
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ')
        return lh_error_new(LH_MALFORMED, "a process's stat has no command");
    uint64_t fields[EXIT_CODE + 1] = {0};
    int count = STATE - 1;
    for (const char *at = close + 1; *at && count < EXIT_CODE;) {
        uint64_t number = 0; // a sign or a letter leaves it at 0
        for (at++; *at >= '0' && *at <= '9'; at++)
            number = number * 10 + (uint64_t)(*at - '0');
        fields[++count] = number;
        while (*at && *at != ' ')
            at++;
    }
    if (count < START_TIME)
        return lh_error_new(LH_MALFORMED, "a process's stat has only %d fields", count);
    *stat = (struct proc_stat){
        .is_exiting = fields[FLAGS] & KERNEL_FLAG_EXITING,
        .has_ended = (close[2] == 'Z' || close[2] == 'X') && fields[THREADS] <= 1,
        .is_kernel_thread = fields[FLAGS] & KERNEL_FLAG_THREAD,
        .is_fork = fields[FLAGS] & KERNEL_FLAG_FORK,
        .parent = (pid_t)fields[PARENT],
        .start_ticks = fields[START_TIME],
        .image = fields[START_STACK] ? lh_hash_add(fields[START_CODE], fields[START_STACK]) : 0,
        .resident_bytes = (int64_t)LH_MIN(fields[RESIDENT_PAGES], UINT32_MAX) * getpagesize(),
        .virtual_bytes = bounded(fields[VIRTUAL_BYTES]),
        .threads = bounded(fields[THREADS]),
        .minor_faults = bounded(fields[MINOR_FAULTS]),
        .major_faults = bounded(fields[MAJOR_FAULTS]),
        .wait_status = (int)(fields[EXIT_CODE] & 0xffff),
    };
    size_t len = LH_MIN((size_t)(close - open - 1), sizeof stat->command - 1);
    memcpy(stat->command, open + 1, len);
    lh_text_clean(stat->command);
    return NULL;
}

/// What follows `label`, which starts with the newline before it; empty if there is no such line.
static const char *after(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? line + strlen(label) : "";
}

/// False at the end of the line's numbers.
static bool next_number(const char **at, uint64_t *number)
{
    *at += strspn(*at, " \t");
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    *number = strtoull(*at, &end, 10);
    *at = end;
    return true;
}

static bool last_number(const char *at, uint64_t *number)
{
    bool found = false;
    while (next_number(&at, number))
        found = true;
    return found;
}

static int64_t bytes_of(const char *text, const char *label)
{
    const uint64_t most_kib = UINT64_C(1) << 40;
    uint64_t kib = 0;
    last_number(after(text, label), &kib);
    return (int64_t)(LH_MIN(kib, most_kib) * LH_KIB);
}

struct lh_error *proc_parse_status(const char *text, struct proc_status *status)
{
    uint64_t uid, gid, inner_pid = 0;
    if (!last_number(after(text, "\nUid:"), &uid) || !last_number(after(text, "\nGid:"), &gid))
        return lh_error_new(LH_MALFORMED, "a process's status names no user");
    last_number(after(text, "\nNSpid:"), &inner_pid);
    *status = (struct proc_status){
        .inner_pid = (pid_t)inner_pid,
        .user = {.uid = (uid_t)uid, .groups = {(gid_t)gid}, .group_count = 1},
        .has_memory = *after(text, "\nVmSize:") != '\0',
        .has_seccomp_filter = strstr(text, "\nSeccomp:\t2") != NULL,
        .private_bytes = bytes_of(text, "\nRssAnon:") + bytes_of(text, "\nVmSwap:"),
        .resident_bytes = bytes_of(text, "\nVmRSS:"),
        .virtual_bytes = bytes_of(text, "\nVmSize:"),
        .peak_bytes = bytes_of(text, "\nVmHWM:"),
        .swapped_bytes = bytes_of(text, "\nVmSwap:"),
        .shared_bytes = bytes_of(text, "\nRssShmem:"),
    };
    struct proc_user *user = &status->user;
    const char *groups = after(text, "\nGroups:");
    while (user->group_count < LH_COUNT(user->groups) && next_number(&groups, &gid))
        user->groups[user->group_count++] = (gid_t)gid;
    return NULL;
}

/// A file that the kernel writes in one piece, so that a read which leaves room has all of it.
struct record {
    const char *text;
    struct lh_arena arena; // for one that is unusually long
};

static void record_deinit(struct record *record)
{
    lh_arena_deinit(&record->arena);
}

static struct lh_error *read_record(const char *path, char room[USUAL_FILE_BYTES],
                                    struct record *record)
{
    record->text = room;
    *room = '\0';
    LH_AUTO(lh_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, room, USUAL_FILE_BYTES - 1));
    if (len < 0)
        return lh_error_errno(errno, "cannot read %s", path);
    room[len] = '\0';
    if (len < USUAL_FILE_BYTES - 1)
        return NULL;
    struct lh_bytes whole;
    LH_TRY(lh_file_read(&record->arena, path, MAX_FILE_BYTES, &whole));
    record->text = (const char *)whole.data;
    return NULL;
}

struct lh_error *proc_read_stat(pid_t pid, struct proc_stat *stat)
{
    char room[USUAL_FILE_BYTES];
    LH_AUTO(record_deinit) struct record record = {0};
    LH_TRY(read_record(proc_path(pid, "stat").text, room, &record));
    return proc_parse_stat(record.text, stat);
}

struct lh_error *proc_read_status(pid_t pid, struct proc_status *status)
{
    char room[USUAL_FILE_BYTES];
    LH_AUTO(record_deinit) struct record record = {0};
    LH_TRY(read_record(proc_path(pid, "status").text, room, &record));
    return proc_parse_status(record.text, status);
}

bool proc_try_stat(pid_t pid, struct proc_stat *stat)
{
    return lh_succeeded(proc_read_stat(pid, stat));
}

bool proc_try_status(pid_t pid, struct proc_status *status)
{
    *status = (struct proc_status){.user.uid = (uid_t)-1};
    lh_error_free(proc_read_status(pid, status));
    return status->user.group_count > 0;
}

bool proc_is_live(const struct proc_stat *stat)
{
    return !stat->is_kernel_thread && !stat->has_ended;
}

int64_t proc_started_boot_ms(const struct proc_stat *stat)
{
    return (int64_t)stat->start_ticks * LH_SECOND_MS / sysconf(_SC_CLK_TCK);
}

int64_t proc_cpu_ns(pid_t pid)
{
    // The kernel's number for the process's clock. clock_getcpuclockid gives the same, but spends a
    // system call on checking it.
    enum { SCHEDULER_CLOCK = 2 };
    clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | SCHEDULER_CLOCK);
    struct timespec used;
    return clock_gettime(clock, &used) ? -1 : (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
}

struct lh_error *proc_walk(proc_visit_fn *visit, void *context)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return lh_error_errno(errno, "cannot list /proc");
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            visit(context, pid);
    }
    closedir(proc);
    return NULL;
}

pid_t proc_latest_pid(void)
{
    char room[USUAL_FILE_BYTES];
    LH_AUTO(record_deinit) struct record record = {0};
    lh_error_free(read_record("/proc/loadavg", room, &record));
    const char *last = strrchr(record.text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

struct lh_error *proc_read_boot_id(struct lh_arena *arena, char **boot)
{
    struct lh_bytes text;
    LH_TRY(lh_file_read(arena, "/proc/sys/kernel/random/boot_id", MAX_FILE_BYTES, &text));
    *boot = (char *)text.data;
    (*boot)[strcspn(*boot, "\n")] = '\0';
    return NULL;
}
