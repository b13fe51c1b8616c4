#include "tests/bench/fleet/node.h"

#include "agent/segment.h"
#include "proto/sample.h"
#include "tests/bench/fleet/dice.h"

enum { MIX_PERIOD = 20, LARGE_IN_PERIOD = 4, LARGE_INTERVALS = 15, SMALL_INTERVALS = 60 };
enum { GROWING_PROCESS = 1, SURVEY_INTERVALS = 15, PAGE_BYTES = 4096 };

uint64_t node_process_key(const struct synthetic_node *node, size_t process)
{
    return lh_hash_add(lh_hash_text((uint64_t)node->run, node->name), process);
}

static int64_t intervals_between_samples(size_t process)
{
    size_t place = process ? (process - 1) % MIX_PERIOD : 0;
    return !place ? 1 : place <= LARGE_IN_PERIOD ? LARGE_INTERVALS : SMALL_INTERVALS;
}

static bool is_due(uint64_t key, int64_t step, int64_t intervals)
{
    return !step || (key + (uint64_t)step) % (uint64_t)intervals == 0;
}

bool node_samples_process(const struct synthetic_node *node, size_t process, int64_t step)
{
    return is_due(node_process_key(node, process), step, intervals_between_samples(process));
}

struct heap_segment node_first_segment(const struct synthetic_node *node)
{
    return (struct heap_segment){node_process_key(node, 0) % (SEGMENT_MOST_DELTAS + 1), 0};
}

static struct lh_error *describe(const struct synthetic_node *node, size_t index,
                                 struct lh_arena *arena, Lh__Report *report)
{
    Lh__ProcessReport *process = lh_pb_new(arena, &lh__process_report__descriptor);
    LH_TRY_ALLOC(process && LH_PB_ADD(arena, report, processes, process));
    process->key = node_process_key(node, index);
    process->started_unix_ms = node->first_unix_ms - node->first_age_ms;
    if (!index) {
        process->pid = NODE_PROBED_PID - node->run;
        process->service = process->command = (char *)node->program->service;
        process->version = node->version ? (char *)node->version : "1.0";
        process->mode = LH__MODE__SAMPLED;
        LH_PB_SET(process, observed_since_unix_ms, process->started_unix_ms);
        return NULL;
    }
    process->pid = NODE_PROBED_PID + 1 + (int64_t)(index * 50 + process->key % 50);
    LH_TRY_ALLOC(process->service = process->command =
                     lh_arena_printf(arena, "daemon-%zu", index % 50));
    process->mode = LH__MODE__OFF;
    process->coverage = LH__COVERAGE__NONE;
    process->reason = "it has no probe";
    LH_PB_SET(process, gap, LH__GAP__NO_PROBE);
    return NULL;
}

static int64_t pages(int64_t bytes)
{
    return bytes / PAGE_BYTES * PAGE_BYTES;
}

static int64_t private_bytes_of(size_t process, uint64_t key, int64_t step,
                                const struct heap_take *take)
{
    int64_t intervals = intervals_between_samples(process), mib = LH_MIB;
    if (!process)
        return node_private_bytes(take);
    if (intervals == SMALL_INTERVALS)
        return mib + (int64_t)(key % (8 * LH_MIB));
    int64_t level = 32 * mib + (int64_t)(key % (256 * LH_MIB));
    if (process == GROWING_PROCESS)
        return level + step * mib;
    return level + (intervals == 1 ? (int64_t)(lh_hash_add(key, step) % (32 * LH_MIB)) : 0);
}

static void sample_process(size_t process, uint64_t key, int64_t step, const struct heap_take *take,
                           struct lh_sample *sample)
{
    int64_t bytes = pages(private_bytes_of(process, key, step, take)), mib = LH_MIB;
    int64_t files = 8 + (int64_t)(key % 90), threads = 1 + (int64_t)(key % 12);
    const struct lh_reading outline[] = {
        {LH_COUNTER_PRIVATE, bytes, NULL},
        {LH_COUNTER_RESIDENT, bytes + 5 * mib, NULL},
        {LH_COUNTER_VIRTUAL, 2 * bytes + 200 * mib, NULL},
        {LH_COUNTER_PEAK, bytes + 9 * mib, NULL},
        {LH_COUNTER_SWAPPED, 0, NULL},
        {LH_COUNTER_SHARED, 0, NULL},
        {LH_COUNTER_THREADS, threads, NULL},
        {LH_COUNTER_MINOR_FAULTS, bytes / PAGE_BYTES + 37 * step, NULL},
        {LH_COUNTER_MAJOR_FAULTS, files / 2, NULL},
        {LH_COUNTER_OPEN_FILES, files, NULL},
        {LH_COUNTER_OPEN_FILES_LIMIT, 65536, NULL},
        {LH_COUNTER_MAPPINGS_LIMIT, 65530, NULL},
        {LH_COUNTER_CGROUP_USED, bytes + mib, NULL},
        {LH_COUNTER_CGROUP_CACHE, pages(bytes / 3), NULL},
    };
    const struct lh_reading survey[] = {
        {LH_COUNTER_MAPPINGS, 90 + files, NULL},
        {LH_COUNTER_OPEN_REGULAR, 3, NULL},
        {LH_COUNTER_OPEN_SOCKETS, files - 7, NULL},
        {LH_COUNTER_OPEN_PIPES, 2, NULL},
        {LH_COUNTER_OPEN_EVENTS, 1, NULL},
        {LH_COUNTER_OPEN_DEVICES, 1, NULL},
        {LH_COUNTER_OPEN_PILE, files - 7, "TCP sockets"},
    };
    const struct lh_reading split[] = {
        {LH_COUNTER_IN_BRK, bytes - 6 * mib, NULL},
        {LH_COUNTER_IN_ARENAS, 2 * mib, NULL},
        {LH_COUNTER_IN_STACKS, mib, NULL},
        {LH_COUNTER_IN_ANONYMOUS, 2 * mib, NULL},
        {LH_COUNTER_IN_FILES, mib, NULL},
        {LH_COUNTER_LAZY_FREE, 0, NULL},
        {LH_COUNTER_STACKS, threads, NULL},
        {LH_COUNTER_STACKS_VIRTUAL, threads * 8 * mib, NULL},
        {LH_COUNTER_MALLOC_TOP, mib / 8, NULL},
    };
    bool grows = process <= GROWING_PROCESS;
    struct lh_reading *end = mempcpy(sample->readings, outline, sizeof outline);
    if (grows || is_due(key, step, SURVEY_INTERVALS))
        end = mempcpy(end, survey, sizeof survey);
    if (grows)
        end = mempcpy(end, split, sizeof split);
    sample->count = (size_t)(end - sample->readings);
}

static void sample_node(uint64_t key, int64_t step, struct lh_sample *sample)
{
    static const char *const caches[] = {"dentry",      "inode_cache", "ext4_inode_cache",
                                         "buffer_head", "kmalloc-512", "radix_tree_node",
                                         "task_struct", "kmalloc-1k",  "vm_area_struct",
                                         "filp",        "kmalloc-64",  "proc_inode_cache"};
    uint64_t dice = lh_hash_add(key, step);
    sample->count = 0;
    lh_sample_add(sample, LH_COUNTER_NODE_TOTAL, 64 * LH_GIB);
    for (int counter = LH_COUNTER_NODE_AVAILABLE; counter <= LH_COUNTER_NODE_UNREADABLE;
         counter++) {
        int64_t level = (int64_t)(lh_hash_add(key, counter) % LH_GIB + dice_roll(&dice, LH_MIB));
        if (counter == LH_COUNTER_NODE_AVAILABLE)
            level += 32 * LH_GIB;
        bool is_size = lh_counter_unit(counter) == LH_UNIT_BYTES;
        if (counter != LH_COUNTER_NODE_SLAB_CACHE)
            lh_sample_add(sample, counter,
                          is_size && !lh_counter_is_cumulative(counter) ? pages(level) : 0);
    }
    for (size_t i = 0; is_due(key, step, SURVEY_INTERVALS) && i < LH_COUNT(caches); i++)
        lh_sample_add_detail(sample, LH_COUNTER_NODE_SLAB_CACHE, caches[i],
                             pages((int64_t)(lh_hash_add(key, i) % (64 * LH_MIB))));
}

static struct lh_error *add_counters(const struct lh_sample *sample, const uint64_t *process,
                                     int64_t time_unix_ms, struct lh_arena *arena,
                                     Lh__Report *report)
{
    Lh__CounterReport *counters = lh_pb_new(arena, &lh__counter_report__descriptor);
    LH_TRY_ALLOC(counters && LH_PB_ADD(arena, report, counters, counters));
    struct lh_bytes body;
    LH_TRY(lh_sample_pack(arena, sample, &body));
    counters->time_unix_ms = time_unix_ms;
    counters->body = lh_pb_of_bytes(body);
    if (process)
        LH_PB_SET(counters, process, *process);
    return NULL;
}

struct lh_error *node_report(const struct synthetic_node *node, int64_t step,
                             const struct heap_take *take, bool as_keyframe, struct lh_arena *arena,
                             Lh__Report *report)
{
    lh__report__init(report);
    int64_t time_unix_ms = node_time_unix_ms(node, step);
    Lh__SnapshotReport *snapshot = lh_pb_new(arena, &lh__snapshot_report__descriptor);
    LH_TRY_ALLOC(snapshot && LH_PB_ADD(arena, report, snapshots, snapshot));
    struct lh_bytes body;
    LH_TRY(heap_body_at(arena, as_keyframe ? take->keyframe : take->delta, time_unix_ms, &body));
    snapshot->process = node_process_key(node, 0);
    snapshot->body = lh_pb_of_bytes(body);
    struct lh_sample sample;
    for (size_t i = 0; i <= node->bystanders; i++) {
        uint64_t key = node_process_key(node, i);
        if (i ? !step : as_keyframe || node->ends)
            LH_TRY(describe(node, i, arena, report));
        if (!i && node->ends) {
            LH_PB_SET(report->processes[0], ended_unix_ms, time_unix_ms);
            report->processes[0]->exit_reason = "signal SIGTERM";
        }
        if (!is_due(key, step, intervals_between_samples(i)))
            continue;
        sample_process(i, key, step, take, &sample);
        if (!i && node->limit_bytes)
            lh_sample_add(&sample, LH_COUNTER_CGROUP_LIMIT, node->limit_bytes);
        LH_TRY(add_counters(&sample, &key, time_unix_ms, arena, report));
    }
    sample_node(snapshot->process, step, &sample);
    return add_counters(&sample, NULL, time_unix_ms, arena, report);
}
