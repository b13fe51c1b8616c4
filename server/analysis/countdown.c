#include "server/analysis/countdown.h"

#include <math.h>

/// The memory left to one process, if its like on the node grow as it does.
struct room {
    double bytes;            // NaN where unknown, or if the process has ended
    double most_bytes_per_s; // that can count against it
    double sharers;
};

/// Counters do not name the cgroup, but its use tells about how many such processes it holds.
static double count_sharers(const struct lh_history *process, bool is_cgroup, double on_node)
{
    double fit = lh_counters_latest(&process->counters, LH_COUNTER_CGROUP_USED) /
                 lh_counters_latest(&process->counters, LH_COUNTER_PRIVATE);
    return is_cgroup ? fmin(fmax(round(fit), 1), on_node) : on_node;
}

/// The rise of private bytes that the heap does not account for. An allocator takes more than it
/// hands out, so a heap that explains half of the rise is taken to explain it all.
static double rise_beside_heap_per_s(const struct subject *subject)
{
    const struct lh_snapshot *middle = subject->snapshots[(subject->snapshot_count - 1) / 2];
    double gained_bytes = (double)(lh_snapshot_live_bytes(subject->last, LH__KIND__HEAP) -
                                   lh_snapshot_live_bytes(middle, LH__KIND__HEAP));
    double heap = fmax(gained_bytes, 0) / fmax(subject->age_s - snapshot_age_s(middle), 1e-3);
    double rest = subject_private_bytes_per_s(subject) - heap;
    return rest > heap ? rest : 0;
}

static struct room room_of(const struct inquiry *inquiry, const struct subject *subject,
                           double on_node)
{
    const struct lh_history *process = subject->process;
    if (!subject->running || process->ended)
        return (struct room){.bytes = NAN};
    struct lh_headroom headroom = lh_fleet_headroom(inquiry->fleet, process);
    // Mappings and thread stacks cost only the pages that are touched.
    bool is_sparse =
        inquiry->catalog.kind == LH__KIND__MMAP || inquiry->catalog.kind == LH__KIND__THREAD;
    double sharers = count_sharers(process, headroom.is_cgroup, on_node);
    return (struct room){headroom.bytes / sharers,
                         is_sparse ? rise_beside_heap_per_s(subject) : INFINITY, sharers};
}

static struct countdown count_down(const struct service *service, const struct room *rooms,
                                   const struct extent *extent)
{
    const struct subject *subjects = service->subjects.items;
    struct countdown first = {.seconds = INFINITY};
    for (size_t i = 0; extent->bytes_per_s > 0 && i < service->subjects.count; i++) {
        struct place_gain gain = extent->gains[subjects[i].node];
        if (gain.bytes <= 0 || gain.is_bystander)
            continue;
        double bytes_per_s =
            fmin(extent_process_bytes_per_s(extent, service, i), rooms[i].most_bytes_per_s);
        if (bytes_per_s > 0 && rooms[i].bytes / bytes_per_s < first.seconds)
            first = (struct countdown){rooms[i].bytes / bytes_per_s, subjects[i].process->node,
                                       subjects[i].process, bytes_per_s * rooms[i].sharers};
    }
    return first;
}

struct lh_error *countdowns_find(struct inquiry *inquiry, const struct extent *extents,
                                 struct countdown **countdowns)
{
    struct lh_arena *arena = &inquiry->catalog.arena;
    const struct service *service = inquiry->service;
    const struct subject *subjects = service->subjects.items;
    struct room *rooms = LH_NEW(arena, struct room, service->subjects.count);
    double *running_on = LH_NEW(arena, double, service->node_count);
    *countdowns = LH_NEW(arena, struct countdown, inquiry->bugs.count);
    LH_TRY_ALLOC(rooms && running_on && *countdowns);
    for (size_t i = 0; i < service->subjects.count; i++)
        running_on[subjects[i].node] += subjects[i].running;
    for (size_t i = 0; i < service->subjects.count; i++)
        rooms[i] = room_of(inquiry, &subjects[i], running_on[subjects[i].node]);
    for (size_t i = 0; i < inquiry->bugs.count; i++)
        (*countdowns)[i] = count_down(service, rooms, &extents[i]);
    return NULL;
}
