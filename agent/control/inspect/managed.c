#include "agent/control/inspect/managed.h"

#include <malloc.h>

#include "agent/collect/dotnet/runtime.h"
#include "agent/control/inspect/managed_plan.h"
#include "agent/control/inspect/restraint.h"
#include "agent/control/inspect/stopwatch.h"
#include "agent/control/inspect/stream.h"
#include "agent/control/inspect/turn.h"
#include "agent/managed/managed_scan.h"
#include "agent/managed/type_table.h"
#include "base/file.h"
#include "proto/why.h"

enum {
    // Collections, types and their names, a full collection now, and a walk of what survives it.
    GRAPH_KEYWORDS = 0x1980001,
    GRAPH_TIMEOUT_MS = 30 * LH_MINUTE_MS,
    OWN_MAPPING_FROM_BYTES = 128 * LH_KIB,
};

struct taking {
    const struct inspection_order *order;
    struct dotnet_process process;
    struct graph_plan plan;
    int turn;
    struct dotnet_trace trace, stop;
    struct nettrace *reader;
    struct gc_dump dump;
    int64_t waited_us; // for the runtime's reply, which follows the pause
    int64_t ending_us; // of the trace, in which .NET 8 collects once more
};

static void close_trace(struct taking *taking)
{
    dotnet_trace_close(&taking->trace);
    dotnet_trace_close(&taking->stop);
}

static void taking_deinit(struct taking *taking)
{
    close_trace(taking);
    lh_close(&taking->turn);
    nettrace_destroy(taking->reader);
    gc_dump_deinit(&taking->dump);
}

static struct lh_error *start_and_stop(struct taking *taking, struct dotnet_provider provider,
                                       uint32_t buffer_mib, int64_t timeout_ms)
{
    provider.name = DOTNET_RUNTIME_PROVIDER;
    struct dotnet_order order = {&provider, 1, .buffer_mib = buffer_mib};
    int64_t began_us = stopwatch_us();
    LH_TRY(
        dotnet_trace_start(taking->process, &order, lh_now_boot_ms() + timeout_ms, &taking->trace));
    taking->waited_us = stopwatch_us() - began_us;
    return dotnet_trace_ask_stop(&taking->trace, &taking->stop);
}

/// The runtime names each type once, until some trace of its provider ends. This one has next to
/// no events, so it ends unread.
static struct lh_error *make_it_forget_types(struct taking *taking)
{
    LH_TRY(start_and_stop(taking, (struct dotnet_provider){.level = DOTNET_INFORMATIONAL}, 1,
                          DOTNET_COMMAND_TIMEOUT_MS));
    LH_TRY(dotnet_trace_await_reply(&taking->stop, lh_now_boot_ms() + DOTNET_COMMAND_TIMEOUT_MS));
    close_trace(taking);
    return NULL;
}

static struct lh_error *read_stream(struct taking *taking)
{
    LH_TRY(nettrace_create(gc_dump_take, &taking->dump, &taking->reader));
    LH_TRY(stream_read_to_end(&taking->trace, &taking->stop, taking->reader, GRAPH_TIMEOUT_MS,
                              &taking->ending_us));
    close_trace(taking);
    lh_close(&taking->turn);
    return NULL;
}

static struct lh_error *take_graph(struct taking *taking)
{
    const struct graph_plan *plan = &taking->plan;
    if (plan->pause_us > taking->order->max_pause_ms * MILLISECOND_US)
        return lh_error_new(LH_LIMIT,
                            "that would pause it for about %s, and the limit is %s; on a drained "
                            "node, allow more with --max-pause",
                            lh_format_pause(plan->pause_us).text,
                            lh_format_duration(taking->order->max_pause_ms).text);
    LH_TRY(make_it_forget_types(taking));
    LH_TRY(start_and_stop(
        taking, (struct dotnet_provider){.keywords = GRAPH_KEYWORDS, .level = DOTNET_VERBOSE},
        plan->buffer_mib, GRAPH_TIMEOUT_MS));
    // Otherwise malloc would keep the arrays that one stage frees while the next maps its own.
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM_BYTES);
    LH_TRY(restraint_enter_stream(plan->buffer_mib * LH_MIB));
    return read_stream(taking);
}

static struct lh_error *describe(struct lh_arena *arena, struct taking *taking,
                                 Lh__Inspection *inspection)
{
    int64_t pause_us = gc_times_pause_us(&taking->dump.times);
    LH_PB_SET(inspection, pause_us,
              (pause_us < 0 ? taking->waited_us : pause_us) + taking->ending_us);
    const char *flaw = gc_dump_flaw(&taking->dump, nettrace_lost_events(taking->reader));
    if (flaw) {
        LH_TRY_ALLOC(inspection->loss = lh_pb_new(arena, &lh__inspection__loss__descriptor));
        inspection->loss->reason = (char *)flaw;
        inspection->loss->buffer_mib = taking->plan.buffer_mib;
        inspection->loss->most_buffer_mib = taking->plan.most_buffer_mib;
        return NULL;
    }
    if (!taking->dump.keeps_objects)
        return type_table_make(arena, &taking->dump, &inspection->types);
    LH_TRY(managed_scan(arena, &taking->dump, taking->order->most_stacks, &inspection->scan));
    inspection->scan->pid = taking->order->pid;
    return NULL;
}

/// So that a plan promises nothing of a process that cannot be asked.
static struct lh_error *check_socket(struct dotnet_process process)
{
    LH_AUTO(lh_close) int fd = -1;
    return dotnet_connect(process, &fd);
}

struct lh_error *inspect_managed(struct lh_arena *arena, const struct inspection_order *order,
                                 struct lh_bytes *packed_inspection)
{
    LH_AUTO(taking_deinit)
    struct taking taking = {.order = order,
                            .process = {order->pid, order->start_ticks},
                            .turn = -1,
                            .trace = DOTNET_TRACE_INIT,
                            .stop = DOTNET_TRACE_INIT,
                            .dump.keeps_objects = order->aim == INSPECT_MANAGED_HOLDINGS};
    LH_TRY(order->only_plans ? check_socket(taking.process)
                             : turn_take_for_graph(order->pid, &taking.turn));
    LH_TRY(dotnet_check_alive(taking.process));
    LH_TRY(graph_plan_make(order, &taking.plan));
    Lh__Inspection inspection = LH__INSPECTION__INIT;
    LH_TRY_ALLOC(inspection.plan = lh_pb_new(arena, &lh__copy_plan__descriptor));
    inspection.plan->bytes = taking.plan.buffer_bytes;
    inspection.plan->pause_us = taking.plan.pause_us;
    LH_PB_SET(inspection.plan, guessed, taking.plan.is_guessed);
    if (!order->only_plans) {
        LH_TRY(take_graph(&taking));
        LH_TRY(describe(arena, &taking, &inspection));
    }
    return lh_pb_pack(arena, &inspection.base, packed_inspection);
}
