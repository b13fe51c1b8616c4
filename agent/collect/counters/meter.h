// Takes samples of counters, and finds out why processes ended. There is one meter for the agent,
// and a gauge for each process.
#pragma once

#include "agent/collect/counters/node.h"
#include "agent/collect/counters/oom.h"
#include "agent/collect/counters/pace.h"
#include "agent/collect/counters/runtimes.h"
#include "agent/collect/process.h"
#include "proto/pb.h"

/// It must not move, and must outlive the gauges. Zeroed, it may be given to meter_deinit.
struct meter {
    int64_t interval_ms;
    struct lh_arena arena;
    struct skips skips;
    struct cgroups cgroups;
    struct oom_watch oom;
    struct node_gauge node;
    struct runtimes runtimes;
    int64_t most_mappings; // vm.max_map_count
    int64_t growing;       // gauges
};

void meter_init(struct meter *meter, int64_t interval_ms);
void meter_deinit(struct meter *meter);

/// What processes share, such as a cgroup's use, is read once between two calls.
void meter_begin_turn(struct meter *meter);

/// NULL if there is no memory.
const Lh__CounterReport *meter_read_node(struct meter *meter, bool in_depth,
                                         struct lh_arena *arena);

struct gauge_sizes {
    int64_t private_bytes, resident_bytes, virtual_bytes, peak_bytes, swapped_bytes, shared_bytes;
};

/// Zeroed but for its meter, it is ready.
struct gauge {
    struct meter *meter;
    struct cgroup *cgroup;
    struct depth_pace pace;
    char command[16];
    int64_t started_boot_ms;
    struct gauge_sizes sizes;                      // in the latest sample
    int64_t sizes_due_boot_ms;                     // they are not carried over beyond this
    uint64_t stat_digest;                          // from when they were read
    int64_t virtual_limit_bytes, open_files_limit; // -1 for none
    uint32_t runtime_looks;                        // samples in which it might have been .NET
    bool is_dotnet;
    struct runtime *runtime; // NULL while .NET counters are off
};

void gauge_deinit(struct gauge *gauge);

/// Learns what gauge_explain_end needs, as gauge_read does too.
void gauge_locate(struct gauge *gauge, pid_t pid, const struct proc_stat *stat);

struct gauge_request {
    pid_t pid;
    uint64_t key;
    int64_t time_unix_ms;
    bool in_depth; // even if it is level
    /// Fresh, of a process that has not changed since its last sample; or NULL. Its limits and its
    /// cgroup are then looked up only with its next survey.
    const struct proc_stat *level_stat;
    int64_t level_open_files; // goes with that; -1 if unknown
};

/// NULL if the process is ending or cannot be read, or there is no memory.
const Lh__CounterReport *gauge_read(struct gauge *gauge, struct gauge_request request,
                                    struct lh_arena *arena);

/// Whether it should be sampled for its managed heap's sake, however level the rest is.
bool gauge_has_news(const struct gauge *gauge);

/// Fills in the runtime of a report, after its end if it has one. It borrows from the gauge.
void gauge_describe(const struct gauge *gauge, Lh__ProcessReport *report);

struct ending {
    struct lh_label reason; // empty if unknown
    bool is_oom_kill;
    int64_t resident_bytes; // at its death; 0 if unknown
};

/// Ask once, as soon as the process has ended.
struct ending gauge_explain_end(struct gauge *gauge, const struct process *process);

/// Fills in the end of a report. It borrows the ending.
void ending_describe(const struct ending *ending, int64_t now_unix_ms, Lh__ProcessReport *report);
