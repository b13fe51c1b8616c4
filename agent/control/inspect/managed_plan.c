#include "agent/control/inspect/managed_plan.h"

#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inject/arch.h"
#include "agent/control/inspect/regions.h"
#include "agent/control/inspect/room.h"
#include "base/hash.h"
#include "base/units.h"

enum {
    SAMPLED_PAGES = 2048,
    GUESSED_BYTES_A_POINTER = 64,
    // An object is 32 bytes of the stream and a reference 12, and there are at least as many
    // references. The runtime's buffers add 15%.
    BUFFER_BYTES_A_POINTER = 25,
    SCAN_BYTES_A_POINTER = 20,
    PAUSE_NS_A_POINTER = 250,
    FIXED_PAUSE_US = 5000,
    BUFFER_MARGIN = 2, // it is taken only as it is needed
    LEAST_BUFFER_MIB = 64,
    LARGEST_BUFFER_MIB = 4095, // that a runtime grants
    RESERVE_BYTES = 16 * LH_MIB,
};

#define TELLING_RANGE_BYTES (16 * (uint64_t)LH_GIB)

/// The collector reserves one range for all of its heap, which dwarfs any other. But under a memory
/// limit it can be narrower than the runtime's range for code, and then all memory has to count.
static struct span find_heap(const region_list *regions)
{
    struct span widest = {0}, run = {0};
    for (size_t i = 0; i < regions->count; i++) {
        const struct region *region = &regions->items[i];
        if (!region->is_plain)
            continue;
        run = (struct span){region->span.start == run.end ? run.start : region->span.start,
                            region->span.end};
        if (run.end - run.start > widest.end - widest.start)
            widest = run;
    }
    return widest.end - widest.start >= TELLING_RANGE_BYTES ? widest : (struct span){0, UINT64_MAX};
}

static bool is_pointer(const region_list *regions, uint64_t word)
{
    if (word % sizeof word || word < regions->items[0].span.start)
        return false;
    size_t at = 0;
    for (size_t left = regions->count; left > 1; left -= left / 2)
        at += regions->items[at + left / 2].span.start <= word ? left / 2 : 0;
    return regions->items[at].is_readable && span_holds(regions->items[at].span, word);
}

static uint64_t pages_of_heap(const struct region *region, struct span heap)
{
    return region->is_plain && region->is_writable && span_holds(heap, region->span.start)
               ? (region->span.end - region->span.start) / ARCH_PAGE_BYTES
               : 0;
}

static int64_t count_pointers(const struct memory *memory, const region_list *regions)
{
    struct span heap = find_heap(regions);
    uint64_t pages = 0, pointers = 0, words[ARCH_PAGE_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < regions->count; i++)
        pages += pages_of_heap(&regions->items[i], heap);
    uint64_t step = pages / SAMPLED_PAGES + 1, passed = 0;
    for (size_t i = 0, next = 0, taken = 0; i < regions->count; i++) {
        const struct region *region = &regions->items[i];
        // One page from anywhere in each step, as the heap's regions repeat at even distances.
        for (; next < passed + pages_of_heap(region, heap);
             taken++, next = taken * step + lh_hash_add(0, taken) % step) {
            size_t len =
                memory_read_some(memory, region->span.start + (next - passed) * ARCH_PAGE_BYTES,
                                 words, sizeof words);
            for (size_t j = 0; j < len / sizeof *words; j++)
                pointers += is_pointer(regions, words[j]);
        }
        passed += pages_of_heap(region, heap);
    }
    return (int64_t)(pointers * step);
}

static struct lh_error *refuse(const char *what, int64_t bytes, const char *place, int64_t room)
{
    return lh_error_new(LH_LIMIT, "%s about %s of memory, and %s has only %s to spare", what,
                        lh_format_size(bytes + RESERVE_BYTES).text, place,
                        lh_format_size(room).text);
}

struct lh_error *graph_plan_fit(const struct inspection_order *order, int64_t pointers,
                                struct graph_room room, struct graph_plan *plan)
{
    int64_t buffer = plan->buffer_bytes =
        LH_MAX(pointers * BUFFER_BYTES_A_POINTER, (int64_t)LH_MIB);
    plan->pause_us = FIXED_PAUSE_US + pointers * PAUSE_NS_A_POINTER / 1000;
    int64_t scan = order->aim == INSPECT_MANAGED_HOLDINGS ? pointers * SCAN_BYTES_A_POINTER : 0;
    if (buffer > (int64_t)(LARGEST_BUFFER_MIB * LH_MIB))
        return lh_error_new(LH_LIMIT, "its graph would take about %s, and a runtime buffers 4 GiB",
                            lh_format_size(buffer).text);
    if (buffer + scan > room.node - RESERVE_BYTES)
        return refuse("its graph and the reading of it need", buffer + scan, "the node", room.node);
    // Where the agent has a limit too, it may be the same one.
    int64_t beside = room.own_cgroup == INT64_MAX ? 0 : scan;
    if (buffer + beside > room.process_cgroup - RESERVE_BYTES)
        return refuse("its graph needs", buffer + beside, "its cgroup", room.process_cgroup);
    if (scan > room.own_cgroup - RESERVE_BYTES)
        return refuse("reading its graph needs", scan, "the agent's cgroup", room.own_cgroup);
    int64_t most_mib =
        (LH_MIN(room.node - scan, room.process_cgroup - beside) - RESERVE_BYTES) / (int64_t)LH_MIB;
    plan->most_buffer_mib = (uint32_t)LH_MIN(most_mib, LARGEST_BUFFER_MIB);
    int64_t wanted_mib = order->buffer_mib
                             ? order->buffer_mib
                             : LH_MAX(buffer * BUFFER_MARGIN / (int64_t)LH_MIB, LEAST_BUFFER_MIB);
    plan->buffer_mib = (uint32_t)LH_MIN(wanted_mib, plan->most_buffer_mib);
    return NULL;
}

static struct lh_error *estimate(pid_t pid, int64_t *pointers, bool *is_guessed)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(memory_close) struct memory memory = {.fd = -1};
    *is_guessed = memory_open(pid, &memory) != 0;
    if (*is_guessed) {
        struct proc_status status;
        LH_TRY(proc_read_status(pid, &status));
        *pointers = status.private_bytes / GUESSED_BYTES_A_POINTER;
        return NULL;
    }
    region_list regions = {0};
    LH_TRY(regions_read(&arena, pid, &regions));
    *pointers = count_pointers(&memory, &regions);
    return NULL;
}

struct lh_error *graph_plan_make(const struct inspection_order *order, struct graph_plan *plan)
{
    int64_t pointers;
    LH_TRY(estimate(order->pid, &pointers, &plan->is_guessed));
    struct graph_room room = {room_in_node(), room_in_cgroup(order->pid), room_in_cgroup(getpid())};
    return graph_plan_fit(order, pointers, room, plan);
}
