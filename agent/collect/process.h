// A handle on one process, which tells when and how it ended even if its pid is used again.
#pragma once

#include "agent/collect/proc/procfs.h"
#include "base/units.h"

struct process {
    pid_t pid;
    int pidfd; // readable once it has ended; -1 on a kernel without them, so poll instead
    uint64_t start_ticks; // 0 if it was gone before we looked
    uint64_t image;       // see proc_stat
    int64_t inner_pid;    // 0 where unknown
    int64_t started_unix_ms;
    struct proc_user user;
    char command[64];
};

/// A pidfd, or -1.
int process_open(pid_t pid);

/// Takes `pidfd`, which may be -1. A process that has gone gives a handle that has ended.
void process_init(struct process *process, pid_t pid, int pidfd);
void process_deinit(struct process *process);

bool process_has_ended(const struct process *process);

/// Whether it is on its way out, or gone.
bool process_is_dying(pid_t pid);

/// False if the kernel does not show how it ended.
bool process_wait_status(const struct process *process, int *wait_status);

/// "exit", "exit status 3" or "killed by SIGKILL".
struct lh_label process_describe_status(int status);
