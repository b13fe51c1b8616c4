#include "agent/control/inspect/recording.h"

#include "agent/control/inspect/restraint.h"
#include "agent/control/inspect/room.h"
#include "agent/control/inspect/stream.h"
#include "agent/control/inspect/turn.h"
#include "agent/managed/allocators.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/units.h"

enum {
    COLLECTOR_KEYWORD = 0x1,
    /// In the process, which fills it only as far as we lag. The list of methods must fit.
    BUFFER_MIB = 32,
    LEAST_BUFFER_MIB = 4,
    RESERVE_MIB = 16,
    /// A process that allocates so fast has been seen enough, and is left alone early.
    MOST_HELD_BYTES = 8 * LH_MIB,
    NAMING_TIMEOUT_MS = 30 * LH_SECOND_MS,
};

struct recording {
    int turn;
    struct dotnet_trace trace, stop;
    struct lh_buffer held;
    struct nettrace *reader;
    struct ticks ticks;
};

static void recording_deinit(struct recording *recording)
{
    dotnet_trace_close(&recording->trace);
    dotnet_trace_close(&recording->stop);
    lh_close(&recording->turn);
    lh_buffer_deinit(&recording->held);
    nettrace_destroy(recording->reader);
    ticks_deinit(&recording->ticks);
}

/// A process that leaks may be close to its limit.
static struct lh_error *fit_buffer(pid_t pid, uint32_t *buffer_mib)
{
    int64_t node = room_in_node(), cgroup = room_in_cgroup(pid), room = LH_MIN(node, cgroup);
    int64_t spare_mib = room / (int64_t)LH_MIB - RESERVE_MIB;
    if (spare_mib < LEAST_BUFFER_MIB)
        return lh_error_new(LH_LIMIT, "that needs %d MiB of memory, and %s has only %s to spare",
                            LEAST_BUFFER_MIB + RESERVE_MIB,
                            cgroup < node ? "its cgroup" : "the node", lh_format_size(room).text);
    *buffer_mib = (uint32_t)LH_MIN(spare_mib, BUFFER_MIB);
    return NULL;
}

/// Stopping takes a connection, so until then the stream is held unread.
static struct lh_error *record(struct recording *recording, struct dotnet_process process,
                               int64_t for_ms, int64_t *recorded_ms)
{
    struct dotnet_provider provider = {DOTNET_RUNTIME_PROVIDER, COLLECTOR_KEYWORD, DOTNET_VERBOSE,
                                       NULL};
    struct dotnet_order order = {&provider, 1, .rundown = true};
    LH_TRY(fit_buffer(process.pid, &order.buffer_mib));
    LH_TRY(dotnet_trace_start(process, &order, lh_now_boot_ms() + DOTNET_COMMAND_TIMEOUT_MS,
                              &recording->trace));
    int64_t began_boot_ms = lh_now_boot_ms();
    LH_TRY(dotnet_trace_hold(&recording->trace, began_boot_ms + for_ms, MOST_HELD_BYTES,
                             &recording->held));
    *recorded_ms = lh_now_boot_ms() - began_boot_ms;
    return dotnet_trace_ask_stop(&recording->trace, &recording->stop);
}

static struct lh_error *read_stream(struct recording *recording)
{
    LH_TRY(nettrace_create(ticks_take, &recording->ticks, &recording->reader));
    LH_TRY(nettrace_feed(recording->reader, lh_buffer_bytes(&recording->held)));
    return stream_read_to_end(&recording->trace, &recording->stop, recording->reader,
                              NAMING_TIMEOUT_MS, &(int64_t){0});
}

struct lh_error *record_allocations(struct lh_arena *arena, struct dotnet_process process,
                                    int64_t for_ms, struct lh_bytes *packed_allocations)
{
    LH_AUTO(recording_deinit)
    struct recording recording = {
        .turn = -1, .trace = DOTNET_TRACE_INIT, .stop = DOTNET_TRACE_INIT};
    Lh__Allocations allocations = LH__ALLOCATIONS__INIT;
    // A trace that starts or stops during a heap graph spoils it.
    LH_TRY(turn_take_for_graph(process.pid, &recording.turn));
    LH_TRY(record(&recording, process, LH_MIN(for_ms, (int64_t)LH_LONGEST_RECORDING_MS),
                  &allocations.recorded_ms));
    LH_TRY(restraint_enter_stream(MOST_HELD_BYTES));
    LH_TRY(read_stream(&recording));
    allocations.lost_events = (int64_t)LH_MIN(nettrace_lost_events(recording.reader), INT32_MAX);
    LH_TRY(allocators_list(arena, &recording.ticks, &allocations));
    return lh_pb_pack(arena, &allocations.base, packed_allocations);
}
