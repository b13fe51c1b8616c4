// Whether a process that died was killed by the kernel for lack of memory.
//
// The kernel's log names its victims, and settles the matter where the agent may read it. Otherwise
// there are only counts of kills, for each cgroup and for the node. Each kill is then given to one
// process at most, and those that no process claims are soon forgotten.
#pragma once

#include <sys/types.h>

#include "agent/collect/counters/cgroups.h"

enum { OOM_MOST_VICTIMS = 256 };

struct oom_victim {
    pid_t pid; // in the machine's first pid namespace; 0 once claimed
    char command[16];
    int64_t resident_bytes;
    int64_t heard_boot_ms;
};

/// Pure. False unless this record of /dev/kmsg is the kernel's word of a kill.
bool oom_parse_record(const char *record, struct oom_victim *victim);

enum oom_answer { OOM_UNKNOWN, OOM_NO, OOM_YES };

struct oom_evidence {
    enum oom_answer was_sigkill, log_names_it, cgroup_had_kill, node_had_kill;
};

enum oom_verdict { NOT_OOM, PROBABLY_OOM, SURELY_OOM };

/// Pure.
enum oom_verdict oom_judge(struct oom_evidence evidence);

struct oom_watch {
    struct cgroups *cgroups;
    int log_fd;       // -1 if we may not read it
    bool shares_pids; // with the log
    bool log_has_gap;
    struct oom_victim victims[OOM_MOST_VICTIMS];
    size_t heard, forgotten; // counts of victims
    int64_t known_kills;     // of the node; -1 if the kernel does not count them
    int64_t settled_kills;   // when the cgroups' were last forgotten
};

void oom_watch_init(struct oom_watch *oom, struct cgroups *cgroups);
void oom_watch_deinit(struct oom_watch *oom);

struct oom_suspect {
    pid_t pid;
    const char *command;
    int64_t started_boot_ms;
    struct cgroup *cgroup; // NULL if unknown
    enum oom_answer was_sigkill;
};

/// Ask once for each process. `*resident_bytes` is its size when it was killed, or 0 if unknown.
enum oom_verdict oom_claim(struct oom_watch *oom, const struct oom_suspect *suspect,
                           int64_t *resident_bytes);

/// Whether there has been a kill since oom_forget.
bool oom_has_news(struct oom_watch *oom);

/// Call it when none of the agent's processes can be the victim of the kills so far.
void oom_forget(struct oom_watch *oom);
