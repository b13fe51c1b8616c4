// The histories of some processes with their stacks named: what the store and the file readers
// produce, and what analysis takes. All of it lives in one arena, but for the map.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "proto/counters.h"
#include "proto/snapshot.h"

/// Texts are NULL where unknown.
struct lh_frame {
    const char *function;
    const char *module; // the file's base name
    const char *module_id;
    const char *file;
    uint64_t offset;
    uint64_t function_start; // 0 where unknown; with `module_id` it stands in for a missing name
    uint32_t line;           // 0 where unknown
    bool has_offset;
    bool inlined; // into the next frame
};

/// Innermost frame first. It may have none.
struct lh_stack {
    const struct lh_frame *frames;
    uint32_t depth;
    bool truncated;
};

/// One program image of one process. Texts are NULL and numbers 0 where a file does not say.
struct lh_history {
    const char *node, *boot, *service, *version;
    char **labels; // KEY=VALUE
    size_t label_count;
    int64_t pid;
    int64_t started_unix_ms, observed_since_unix_ms;
    bool counts_frees;     // so a row with no `freed_samples` has had none freed
    bool end_is_reported;  // so it is not to be guessed, as from a file
    bool is_imported;      // the store has it from files, not from an agent
    bool is_of_types;      // an agent's managed snapshots; the process's others are a history apart
    bool ended;            // known to have ended by the end of the window
    int64_t ended_unix_ms; // see lh_history_end_unix_ms
    LH_VECTOR(struct lh_snapshot) snapshots; // oldest first; counters may come with none
    struct lh_counters counters;
    const char *first_instance; // what a counter log, where names change, first called it
};

/// The label of a process that a file shows to have run on Windows.
#define LH_WINDOWS_LABEL "os=windows"

struct lh_node_history {
    const char *name; // NULL where a file does not say
    struct lh_counters counters;
};

/// Zeroed, it is empty.
struct lh_fleet {
    struct lh_arena arena;
    LH_VECTOR(struct lh_history) processes;
    LH_VECTOR(struct lh_node_history) nodes; // those that have counters
    struct lh_map stacks;                    // a row's `stack` to its struct lh_stack
    bool may_use_two_threads; // for its analysis, which gives the same answer either way
};

void lh_fleet_deinit(struct lh_fleet *fleet);

/// A stack with no frames if the fleet lacks `id`, as it may until a node has sent it again.
const struct lh_stack *lh_fleet_stack(const struct lh_fleet *fleet, uint64_t id);

/// NULL if it has no counters of that node.
const struct lh_node_history *lh_fleet_node(const struct lh_fleet *fleet, const char *name);

/// When a process that has ended did so or, as a file does not say, when it was last seen.
int64_t lh_history_end_unix_ms(const struct lh_history *process);

/// How much more memory a process can take, by the newest counters.
struct lh_headroom {
    double bytes;   // NaN if they do not say
    bool is_cgroup; // it would reach its cgroup's limit before the node ran out
};
struct lh_headroom lh_fleet_headroom(const struct lh_fleet *fleet,
                                     const struct lh_history *process);
