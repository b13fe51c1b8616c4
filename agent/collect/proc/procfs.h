// What /proc says of one process. The parsers are pure; the readers fail with LH_NOT_FOUND once the
// process has been reaped.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/// What the kernel adds to the path of a file that has lost its name.
#define PROC_DELETED " (deleted)"

struct proc_stat {
    char command[64];
    bool is_exiting; // its first thread is
    bool has_ended;  // all its threads have, and it waits to be reaped
    bool is_kernel_thread;
    bool is_fork; // it has not called exec since
    pid_t parent;
    uint64_t start_ticks;
    uint64_t image; // changes at an exec, but not at a fork; 0 if the kernel hides it from us
    int64_t resident_bytes, virtual_bytes, threads, minor_faults, major_faults;
    int wait_status; // once ended; also 0 if the kernel hides it from us
};

struct proc_user {
    uid_t uid;
    gid_t groups[32]; // the first few
    size_t group_count;
};

struct proc_status {
    int64_t inner_pid;     // in its own namespace; 0 if the kernel does not say
    struct proc_user user; // as whom it opens files
    bool has_memory;       // false for a kernel thread, and once it is exiting
    bool has_seccomp_filter;
    int64_t private_bytes; // anonymous, in memory or in swap
    int64_t resident_bytes, virtual_bytes, peak_bytes, swapped_bytes, shared_bytes;
};

struct proc_path {
    char text[64];
};

/// "/proc/PID/NAME".
struct proc_path proc_path(pid_t pid, const char *name);

/// The path that leads to the very file of one of our own descriptors.
struct proc_path proc_path_of_fd(int fd);

LH_MUST_USE struct lh_error *proc_parse_stat(const char *text, struct proc_stat *stat);
LH_MUST_USE struct lh_error *proc_parse_status(const char *text, struct proc_status *status);

LH_MUST_USE struct lh_error *proc_read_stat(pid_t pid, struct proc_stat *stat);
LH_MUST_USE struct lh_error *proc_read_status(pid_t pid, struct proc_status *status);

/// False if the process has gone or cannot be read.
bool proc_try_stat(pid_t pid, struct proc_stat *stat);
bool proc_try_status(pid_t pid, struct proc_status *status);

/// Whether it is a program's process, and not on its way out.
bool proc_is_live(const struct proc_stat *stat);

int64_t proc_started_boot_ms(const struct proc_stat *stat);

/// The CPU time of all its threads, at a small part of the cost of a file in /proc. -1 if there is
/// no such process.
int64_t proc_cpu_ns(pid_t pid);

typedef void proc_visit_fn(void *context, pid_t pid);

/// Visits every process, but not their other threads.
LH_MUST_USE struct lh_error *proc_walk(proc_visit_fn *visit, void *context);

/// The id that the latest process or thread was given; 0 if the kernel does not say.
pid_t proc_latest_pid(void);

/// What names this boot of the machine.
LH_MUST_USE struct lh_error *proc_read_boot_id(struct lh_arena *arena, char **boot);
