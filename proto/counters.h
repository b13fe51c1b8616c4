// Counters: what the kernel says of a process or a node, as series over time.
//
// A series has a point only where the value was read, so series of one process differ in length.
// A limit that is not set has no series. Totals since a start, such as faults, only rise.
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum lh_unit { LH_UNIT_NONE, LH_UNIT_BYTES, LH_UNIT_COUNT, LH_UNIT_MS };

// X(number, ID, name, unit). Numbers are stored and names are public: add, but never change one.
// clang-format off
#define LH_PROCESS_COUNTERS(X)                                                                     \
    X(1, PRIVATE, "private_bytes", BYTES)   /* anonymous pages, in memory or in swap */            \
    X(2, RESIDENT, "resident_bytes", BYTES)                                                        \
    X(3, VIRTUAL, "virtual_bytes", BYTES)                                                          \
    X(4, PEAK, "peak_bytes", BYTES)         /* resident */                                         \
    X(5, SWAPPED, "swapped_bytes", BYTES)                                                          \
    X(6, SHARED, "shared_bytes", BYTES)     /* resident shared memory; not in PRIVATE */           \
    X(7, THREADS, "threads", COUNT)                                                                \
    X(8, MINOR_FAULTS, "minor_faults", COUNT)                                                      \
    X(9, MAJOR_FAULTS, "major_faults", COUNT)                                                      \
    X(10, MAPPINGS, "mappings", COUNT)                                                             \
    X(11, OPEN_FILES, "open_files", COUNT)                                                         \
    /* The next five sum to OPEN_FILES. */                                                         \
    X(12, OPEN_REGULAR, "open_regular_files", COUNT) /* with folders and memfds */                 \
    X(13, OPEN_SOCKETS, "open_sockets", COUNT)                                                     \
    X(14, OPEN_PIPES, "open_pipes", COUNT)                                                         \
    X(15, OPEN_EVENTS, "open_events", COUNT) /* epoll, eventfd, timerfd, inotify and the like */   \
    X(16, OPEN_DEVICES, "open_devices", COUNT)                                                     \
    /* The commonest kinds. A detail reads after a number: "files in /tmp", "TCP sockets". */      \
    X(17, OPEN_PILE, "open_pile", COUNT)                                                           \
    /* Of the cgroup with the least room left; with no limit anywhere, of the process's own. */    \
    X(18, CGROUP_USED, "cgroup_bytes", BYTES) /* without the file cache, which gives way */        \
    X(19, CGROUP_CACHE, "cgroup_cache_bytes", BYTES)                                               \
    X(20, CGROUP_LIMIT, "cgroup_limit_bytes", BYTES)                                               \
    X(21, VIRTUAL_LIMIT, "virtual_limit_bytes", BYTES)                                             \
    X(22, MAPPINGS_LIMIT, "mappings_limit", COUNT)                                                 \
    X(23, OPEN_FILES_LIMIT, "open_files_limit", COUNT)                                             \
    /* The rest are read together, and only while it grows. The next five sum to PRIVATE. */       \
    X(24, IN_BRK, "private_brk_bytes", BYTES)                                                      \
    X(25, IN_ARENAS, "private_arena_bytes", BYTES) /* glibc's, for threads other than the first */ \
    X(26, IN_STACKS, "private_stack_bytes", BYTES)                                                 \
    X(27, IN_ANONYMOUS, "private_anonymous_bytes", BYTES) /* with large blocks, other mallocs */   \
    X(28, IN_FILES, "private_file_bytes", BYTES)   /* written pages of private file mappings */    \
    X(29, LAZY_FREE, "lazy_free_bytes", BYTES)     /* part of the five: given up by MADV_FREE */   \
    X(30, STACKS, "stacks", COUNT)                 /* mapped; a finished thread's may be too */    \
    X(31, STACKS_VIRTUAL, "stacks_virtual_bytes", BYTES)                                           \
    X(40, MALLOC_TOP, "malloc_top_bytes", BYTES)   /* free, at the ends of glibc's heaps */        \
    X(41, OTHER_MALLOC, "other_malloc", NONE)      /* 1 with jemalloc, tcmalloc or mimalloc */     \
    /* Of a managed runtime. The first is current; the next seven date from the last GC. */        \
    X(42, MANAGED_HEAP, "managed_heap_bytes", BYTES)                                               \
    X(43, MANAGED_AT_GC, "managed_heap_at_gc_bytes", BYTES)                                        \
    X(44, MANAGED_GEN0, "gen0_bytes", BYTES)       /* on Windows its budget, not its size */       \
    X(45, MANAGED_GEN1, "gen1_bytes", BYTES)                                                       \
    X(46, MANAGED_GEN2, "gen2_bytes", BYTES)                                                       \
    X(47, MANAGED_LARGE, "large_object_bytes", BYTES)                                              \
    X(48, MANAGED_PINNED, "pinned_object_bytes", BYTES)                                            \
    X(49, MANAGED_COMMITTED, "managed_committed_bytes", BYTES)                                     \
    X(50, GEN0_COLLECTIONS, "gen0_collections", COUNT)                                             \
    X(51, GEN1_COLLECTIONS, "gen1_collections", COUNT)                                             \
    X(52, GEN2_COLLECTIONS, "gen2_collections", COUNT)                                             \
    /* Only from Windows, where OPEN_FILES counts handles. */                                      \
    X(53, FAULTS, "page_faults", COUNT)            /* minor and major */                           \
    X(54, PAGED_POOL, "paged_pool_bytes", BYTES)   /* kernel memory that is charged to it */       \
    X(55, NONPAGED_POOL, "nonpaged_pool_bytes", BYTES)

#define LH_NODE_COUNTERS(X)                                                                        \
    X(64, NODE_TOTAL, "total_bytes", BYTES)                                                        \
    X(65, NODE_AVAILABLE, "available_bytes", BYTES)                                                \
    X(66, NODE_COMMITTED, "committed_bytes", BYTES)                                                \
    X(67, NODE_COMMIT_LIMIT, "commit_limit_bytes", BYTES)                                          \
    X(68, NODE_COMMIT_IS_STRICT, "commit_is_strict", NONE) /* 1 if that limit is enforced */       \
    X(69, NODE_ANONYMOUS, "anonymous_bytes", BYTES)                                                \
    X(70, NODE_CACHE, "cache_bytes", BYTES)         /* of files; without shared memory */          \
    X(71, NODE_SHARED, "shared_memory_bytes", BYTES) /* with tmpfs */                              \
    X(72, NODE_SLAB_RECLAIMABLE, "slab_reclaimable_bytes", BYTES)                                  \
    X(73, NODE_SLAB_UNRECLAIMABLE, "slab_unreclaimable_bytes", BYTES)                              \
    X(74, NODE_SLAB_CACHE, "slab_cache_bytes", BYTES) /* the largest; the detail is its name */    \
    X(75, NODE_VMALLOC, "vmalloc_bytes", BYTES)                                                    \
    X(76, NODE_PAGE_TABLES, "page_table_bytes", BYTES)                                             \
    X(77, NODE_KERNEL_STACKS, "kernel_stack_bytes", BYTES)                                         \
    X(78, NODE_SWAP_TOTAL, "swap_total_bytes", BYTES)                                              \
    X(79, NODE_SWAP_USED, "swap_used_bytes", BYTES)                                                \
    X(80, NODE_SWAPPED_IN, "swapped_in_bytes", BYTES)                                              \
    X(81, NODE_SWAPPED_OUT, "swapped_out_bytes", BYTES)                                            \
    X(82, NODE_MAJOR_FAULTS, "node_major_faults", COUNT)                                           \
    X(83, NODE_OOM_KILLS, "oom_kills", COUNT)                                                      \
    X(84, NODE_PRESSURE_SOME, "pressure_some_ms", MS) /* some task waited for memory */            \
    X(85, NODE_PRESSURE_FULL, "pressure_full_ms", MS) /* all did */                                \
    /* Entries of /proc that the agent has skipped since it started. */                            \
    X(86, NODE_VANISHED, "proc_vanished", COUNT)                                                   \
    X(87, NODE_UNREADABLE, "proc_unreadable", COUNT)                                               \
    /* Only from Windows. */                                                                       \
    X(88, NODE_FAULTS, "node_page_faults", COUNT)                                                  \
    X(89, NODE_PAGED_POOL, "node_paged_pool_bytes", BYTES)                                         \
    X(90, NODE_NONPAGED_POOL, "node_nonpaged_pool_bytes", BYTES)

enum lh_counter {
    LH_COUNTER_OTHER = 0, // an imported column that is none of ours
#define LH_COUNTER_ID(number, id, name, unit) LH_COUNTER_##id = (number),
    LH_PROCESS_COUNTERS(LH_COUNTER_ID)
    LH_NODE_COUNTERS(LH_COUNTER_ID)
#undef LH_COUNTER_ID
};
// clang-format on

/// NULL for a number that this release does not know.
const char *lh_counter_name(enum lh_counter counter);
enum lh_unit lh_counter_unit(enum lh_counter counter);

/// Whether it is a total since some start.
bool lh_counter_is_cumulative(enum lh_counter counter);

/// The counter of a series' name, which is NAME or NAME:DETAIL. `*detail` is then NULL or in
/// `name`.
enum lh_counter lh_counter_parse(const char *name, const char **detail);

struct lh_point {
    int64_t time_unix_ms;
    double value; // an imported one may have a fraction
};

struct lh_series {
    enum lh_counter counter;
    const char *detail; // which of several, for OPEN_PILE and NODE_SLAB_CACHE; otherwise NULL
    const char *name;   // NAME or NAME:DETAIL; for an imported series, its column's heading
    LH_VECTOR(struct lh_point) points; // oldest first; at least one
};

/// Those of one process or node, in an arena. Zeroed, there are none.
struct lh_counters {
    LH_VECTOR(struct lh_series) series;
};

enum { LH_MOST_SERIES = 1024 };

/// Appends a point to its series, and copies `detail` if that is new. Beyond LH_MOST_SERIES, new
/// details are left out. So is a point with a detail that its counter does not take, or without
/// one that it needs.
LH_MUST_USE struct lh_error *lh_counters_add(struct lh_arena *arena, struct lh_counters *counters,
                                             enum lh_counter counter, const char *detail,
                                             struct lh_point point);

/// Adds a copy of a series' points to the one that has its counter and detail or, if it is
/// LH_COUNTER_OTHER, its name. A new series keeps its name.
LH_MUST_USE struct lh_error *lh_counters_merge(struct lh_arena *arena, struct lh_counters *counters,
                                               const struct lh_series *given);

/// After points were added out of order: sorts them, and keeps one for each time.
void lh_counters_order(struct lh_counters *counters);

/// Drops the points outside the range, which includes its ends, and the series left with none.
void lh_counters_keep(struct lh_counters *counters, int64_t since_unix_ms, int64_t until_unix_ms);

/// The first series of that counter, or NULL.
const struct lh_series *lh_counters_find(const struct lh_counters *counters,
                                         enum lh_counter counter);

/// The newest value, or NaN if there is none.
double lh_counters_latest(const struct lh_counters *counters, enum lh_counter counter);

/// The newest value of a limit, or NaN if there is none or it was lifted: that is, if the newest
/// reading of `use` came without one.
double lh_counters_limit(const struct lh_counters *counters, enum lh_counter limit,
                         enum lh_counter use);

/// From first to last, the rise in a process's private bytes or the fall in a node's available.
double lh_counters_growth(const struct lh_counters *counters);

/// The same, unless files, threads or mappings rose more, each counted as so many bytes.
double lh_counters_any_growth(const struct lh_counters *counters);

/// How many of the points are no later than the time. 0 for NULL.
size_t lh_series_count_until(const struct lh_series *series, int64_t until_unix_ms);
