#include "agent/control/inspect/inspect.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/collect/perf_map.h"
#include "agent/control/inject/refusal.h"
#include "agent/control/inspect/archive.h"
#include "agent/control/inspect/plan.h"
#include "agent/control/inspect/restraint.h"
#include "agent/control/inspect/room.h"
#include "agent/control/inspect/stopwatch.h"
#include "agent/control/inspect/turn.h"
#include "agent/heap/scan.h"
#include "base/file.h"
#include "proto/executable.h"

enum {
    SCAN_BYTES_A_BLOCK = 100,
    LEAST_SCAN_DIVISOR = 8, // of the copy, for blocks that the plan cannot count
    GROWTH_DIVISOR = 64,    // the process goes on allocating until it is stopped
};

struct inspector {
    struct lh_arena *arena;
    const struct inspection_order *order;
    const char *folder; // of a dump
    int niceness, turn;
    struct subject subject;
    struct plan plan;
    struct sink sink;
    struct capture capture;
    struct process process;
    struct perf_map *perf_map;
};

static struct lh_error *list_threads(struct inspector *inspector)
{
    const struct inspection_order *order = inspector->order;
    thread_list *threads = &inspector->subject.threads;
    LH_TRY(threads_list(inspector->arena, order->pid, threads));
    struct proc_stat stat;
    if (!proc_try_stat(order->pid, &stat) ||
        (order->start_ticks && stat.start_ticks != order->start_ticks))
        return lh_error_new(LH_NOT_FOUND, "it has ended");
    for (size_t i = 0; i < threads->count; i++)
        LH_TRY(refusal_to_trace(order->pid, &threads->items[i]));
    return NULL;
}

static struct lh_error *open_subject(struct inspector *inspector)
{
    struct subject *subject = &inspector->subject;
    inspector->turn = turn_take(subject->pid);
    LH_TRY(list_threads(inspector));
    const struct thread *first = subject->threads.items;
    LH_AUTO(lh_close) int fd = open(proc_path(first->tid, "exe").text, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && lh_executable_examine(fd).is_32_bit)
        return lh_error_new(LH_UNSUPPORTED, "it is a 32-bit program");
    int errnum = memory_open(first->tid, &subject->memory);
    if (errnum)
        return refusal_of_errno(first, errnum);
    return regions_read(inspector->arena, first->tid, &subject->regions);
}

static uint64_t reserved_bytes(const struct plan *plan)
{
    return plan->bytes + plan->bytes / GROWTH_DIVISOR;
}

static struct lh_error *make_plan(struct inspector *inspector)
{
    const struct plan *plan = &inspector->plan;
    restraint_set_urgency(inspector->niceness, URGENCY_OF_PAUSE);
    LH_TRY(plan_make(&inspector->subject, inspector->folder, &inspector->plan));
    restraint_set_urgency(inspector->niceness, URGENCY_USUAL);
    if (inspector->folder)
        return NULL;
    uint64_t scan_bytes =
        LH_MAX(plan->blocks * SCAN_BYTES_A_BLOCK, plan->bytes / LEAST_SCAN_DIVISOR);
    return room_check_memory(reserved_bytes(plan) + scan_bytes, "scan");
}

static struct lh_error *take_core(struct inspector *inspector)
{
    int64_t max_pause_ms = inspector->order->max_pause_ms;
    int64_t expected_ms = (inspector->plan.pause_us + MILLISECOND_US - 1) / MILLISECOND_US;
    if (expected_ms > max_pause_ms)
        return lh_error_new(LH_LIMIT,
                            "copying its %s would pause it for about %s ms, and the limit is %s "
                            "ms; on a drained node, allow more with --max-pause",
                            lh_format_size((int64_t)inspector->plan.bytes).text,
                            lh_format_count(expected_ms).text, lh_format_count(max_pause_ms).text);
    if (inspector->folder)
        LH_TRY(sink_open_file(inspector->folder, &inspector->sink));
    LH_TRY(sink_reserve(&inspector->sink, reserved_bytes(&inspector->plan)));
    LH_TRY(list_threads(inspector)); // that may have taken seconds
    restraint_set_urgency(inspector->niceness, URGENCY_OF_PAUSE);
    struct lh_error *error =
        capture_take(&inspector->subject, max_pause_ms, &inspector->sink, &inspector->capture);
    restraint_set_urgency(inspector->niceness, URGENCY_AFTERWARDS);
    memory_close(&inspector->subject.memory);
    lh_close(&inspector->turn);
    return error;
}

static struct lh_error *save_dump(const struct inspector *inspector, Lh__DumpFile **dump)
{
    uint64_t compressed_bytes;
    LH_TRY_ALLOC(*dump = lh_pb_new(inspector->arena, &lh__dump_file__descriptor));
    LH_TRY(archive_save(&inspector->sink, inspector->capture.core_bytes, inspector->folder,
                        inspector->order->dump_path, &compressed_bytes));
    (*dump)->core_bytes = (int64_t)inspector->capture.core_bytes;
    (*dump)->compressed_bytes = (int64_t)compressed_bytes;
    return NULL;
}

static struct lh_error *scan_core(struct inspector *inspector, Lh__HeapScan **scan)
{
    process_init(&inspector->process, inspector->order->pid, -1);
    LH_TRY_ALLOC(inspector->perf_map = perf_map_create(&inspector->process));
    perf_map_settle(inspector->perf_map);
    struct lh_bytes file = {inspector->sink.memory, inspector->capture.core_bytes};
    uint64_t scan_bytes = restraint_scan_bytes(file.len);
    LH_TRY(restraint_enter_scan(file.len, scan_bytes));
    struct core core;
    LH_TRY(core_read(inspector->arena, file, &core));
    struct scan_options options = {.most_stacks = inspector->order->most_stacks,
                                   .perf_map = inspector->perf_map};
    struct lh_error *error = heap_scan(inspector->arena, &core, options, scan);
    if (error && error->code == LH_NO_MEMORY)
        return lh_error_wrap(error, "the scan may take %s besides the copy",
                             lh_format_size((int64_t)scan_bytes).text);
    LH_TRY(error);
    (*scan)->pid = inspector->order->pid; // the core has that of its own namespace
    return NULL;
}

static struct lh_error *carry_out(struct inspector *inspector, Lh__Inspection *inspection)
{
    const struct inspection_order *order = inspector->order;
    if (order->dump_path) {
        char *path = lh_arena_strdup(inspector->arena, order->dump_path);
        LH_TRY_ALLOC(path);
        inspector->folder = dirname(path);
        if (!order->only_plans && access(order->dump_path, F_OK) == 0)
            return lh_error_new(LH_FAILED, "%s exists already", order->dump_path);
    }
    LH_TRY(open_subject(inspector));
    LH_TRY(make_plan(inspector));
    LH_TRY_ALLOC(inspection->plan = lh_pb_new(inspector->arena, &lh__copy_plan__descriptor));
    inspection->plan->bytes = (int64_t)inspector->plan.bytes;
    inspection->plan->threads = (int64_t)inspector->subject.threads.count;
    inspection->plan->pause_us = inspector->plan.pause_us;
    if (order->only_plans)
        return NULL;
    LH_TRY(take_core(inspector));
    LH_PB_SET(inspection, pause_us, inspector->capture.pause_us);
    return order->dump_path ? save_dump(inspector, &inspection->dump)
                            : scan_core(inspector, &inspection->scan);
}

struct lh_error *inspect(struct lh_arena *arena, const struct inspection_order *order,
                         struct lh_bytes *packed_inspection)
{
    struct inspector inspector = {
        .arena = arena,
        .order = order,
        .niceness = getpriority(PRIO_PROCESS, 0),
        .turn = -1,
        .subject = {.pid = order->pid, .memory.fd = -1, .withholds = order->dump_path != NULL},
        .process.pidfd = -1,
        .sink = SINK_IN_MEMORY};
    Lh__Inspection inspection = LH__INSPECTION__INIT;
    struct lh_error *error = carry_out(&inspector, &inspection);
    if (!error) // a scan may point into the copy and the perf map
        error = lh_pb_pack(arena, &inspection.base, packed_inspection);
    perf_map_destroy(inspector.perf_map);
    process_deinit(&inspector.process);
    memory_close(&inspector.subject.memory);
    lh_close(&inspector.turn);
    sink_close(&inspector.sink);
    return error;
}
