#include "agent/collect/process.h"

#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

// The kernel's struct pidfd_info, which older headers lack. Linux 6.15 fills in the wait status.
struct pidfd_facts {
    uint64_t mask;
    uint8_t unused[52];
    int32_t wait_status;
};
#define GET_PIDFD_FACTS _IOWR(0xff, 11, struct pidfd_facts)
enum { FACT_OF_EXIT = 1 << 3 };

static bool is_signalled(int pidfd)
{
    return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

static bool was_reaped(int pidfd, int *wait_status)
{
    struct pidfd_facts facts = {.mask = FACT_OF_EXIT};
    if (pidfd < 0 || ioctl(pidfd, GET_PIDFD_FACTS, &facts) || !(facts.mask & FACT_OF_EXIT))
        return false;
    *wait_status = facts.wait_status;
    return true;
}

static struct lh_error *look_up(struct process *process)
{
    struct proc_stat stat;
    struct proc_status status;
    LH_TRY(proc_read_stat(process->pid, &stat));
    LH_TRY(proc_read_status(process->pid, &status));
    if (!stat.is_exiting && is_signalled(process->pidfd))
        return NULL; // the pid may be another's by now
    process->started_unix_ms = lh_now_unix_ms() - (lh_now_boot_ms() - proc_started_boot_ms(&stat));
    process->start_ticks = stat.start_ticks;
    process->image = stat.image;
    process->inner_pid = status.inner_pid;
    process->user = status.user;
    memcpy(process->command, stat.command, sizeof process->command);
    return NULL;
}

int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

void process_init(struct process *process, pid_t pid, int pidfd)
{
    *process = (struct process){.pid = pid, .pidfd = pidfd, .user.uid = (uid_t)-1};
    if (pidfd < 0)
        process->pidfd = process_open(pid);
    lh_error_free(look_up(process));
}

void process_deinit(struct process *process)
{
    lh_close(&process->pidfd);
}

bool process_has_ended(const struct process *process)
{
    if (process->pidfd >= 0)
        return is_signalled(process->pidfd);
    struct proc_stat stat;
    struct lh_error *err = proc_read_stat(process->pid, &stat);
    bool ended = err ? err->code == LH_NOT_FOUND
                     : stat.has_ended || stat.start_ticks != process->start_ticks;
    lh_error_free(err);
    return ended;
}

bool process_is_dying(pid_t pid)
{
    struct proc_stat stat;
    return !proc_try_stat(pid, &stat) || stat.is_exiting;
}

/// The kernel shows a status of 0 to those who may not trace the process, and this link to no such.
static bool is_open_to_us(pid_t pid)
{
    char link[64];
    return readlink(proc_path(pid, "ns/pid").text, link, sizeof link) > 0;
}

bool process_wait_status(const struct process *process, int *wait_status)
{
    struct proc_stat stat;
    bool shown = lh_succeeded(proc_read_stat(process->pid, &stat)) && stat.has_ended &&
                 stat.start_ticks == process->start_ticks &&
                 (stat.wait_status || is_open_to_us(process->pid));
    if (shown)
        *wait_status = stat.wait_status;
    return shown || was_reaped(process->pidfd, wait_status);
}

struct lh_label process_describe_status(int status)
{
    struct lh_label reason;
    const char *signal_name = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : NULL;
    if (signal_name)
        snprintf(reason.text, sizeof reason.text, "killed by SIG%s", signal_name);
    else if (WIFSIGNALED(status))
        snprintf(reason.text, sizeof reason.text, "killed by signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status))
        snprintf(reason.text, sizeof reason.text, "exit status %d", WEXITSTATUS(status));
    else
        snprintf(reason.text, sizeof reason.text, "exit");
    return reason;
}
