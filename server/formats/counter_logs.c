#include "server/formats/counter_logs.h"

#include <math.h>

#include "base/hash.h"

/// Each leads to a process among those seen so far.
enum key { KEY_RUNNING_AS, KEY_SAME_NAMES, KEY_NEWEST_OF_SERVICE };

static uint64_t key_of(enum key key, const struct lh_history *process, const char *name)
{
    uint64_t hash = lh_hash_text(lh_hash_text(key, process->node), name);
    if (key == KEY_SAME_NAMES)
        hash = lh_hash_text(hash, process->first_instance);
    return key == KEY_NEWEST_OF_SERVICE ? hash : lh_hash_add(hash, (uint64_t)process->pid);
}

/// With no pid, a process that has shrunk by half between two logs is taken for a new one.
static bool goes_on_as(const struct lh_history *earlier, const struct lh_history *later)
{
    const struct lh_series *size = lh_counters_find(&later->counters, LH_COUNTER_PRIVATE);
    bool has_shrunk = size && size->points.items[0].value <
                                  lh_counters_latest(&earlier->counters, LH_COUNTER_PRIVATE) / 2;
    return !earlier->ended && !later->started_unix_ms && (later->pid || !has_shrunk) &&
           strcmp(earlier->service, later->first_instance) == 0 &&
           later->observed_since_unix_ms >= lh_history_end_unix_ms(earlier);
}

static struct lh_history *find_earlier(const struct lh_map *seen, const struct lh_history *piece)
{
    struct lh_history *earlier = lh_map_get(seen, key_of(KEY_SAME_NAMES, piece, piece->service));
    if (earlier && piece->observed_since_unix_ms <= lh_history_end_unix_ms(earlier))
        return earlier; // two logs ran at once
    earlier = lh_map_get(seen, key_of(KEY_RUNNING_AS, piece, piece->first_instance));
    return earlier && goes_on_as(earlier, piece) ? earlier : NULL;
}

static struct lh_error *absorb(struct lh_arena *arena, struct lh_history *process,
                               struct lh_history *piece)
{
    if (lh_history_end_unix_ms(piece) > lh_history_end_unix_ms(process)) {
        process->service = piece->service;
        process->ended = piece->ended;
    }
    for (size_t i = 0; i < piece->counters.series.count; i++)
        LH_TRY(lh_counters_merge(arena, &process->counters, &piece->counters.series.items[i]));
    lh_counters_order(&process->counters);
    piece->counters.series.count = 0;
    return NULL;
}

/// Totals that were summed from a log's rates start at zero in each file.
static void carry_totals(struct lh_counters *counters)
{
    for (size_t i = 0; i < counters->series.count; i++) {
        struct lh_series *series = &counters->series.items[i];
        bool is_summed = series->counter == LH_COUNTER_FAULTS ||
                         series->counter == LH_COUNTER_NODE_FAULTS ||
                         (series->counter == LH_COUNTER_NODE_MAJOR_FAULTS && *series->name == '\\');
        struct lh_point *points = series->points.items;
        double carried = 0;
        for (size_t j = 1; is_summed && j < series->points.count; j++) {
            carried = points[j].value == 0 ? points[j - 1].value : carried;
            points[j].value = fmax(points[j].value + carried, points[j - 1].value);
        }
    }
}

static int first_seen_first(const void *left, const void *right)
{
    const struct lh_history *a = *(void *const *)left, *b = *(void *const *)right;
    int order = LH_COMPARE(a->observed_since_unix_ms, b->observed_since_unix_ms);
    return order ? order : LH_COMPARE(a, b);
}

typedef LH_VECTOR(struct lh_history *) pieces;

/// Those that begin together are all matched before any is noted, as names may have changed hands.
static struct lh_error *join_pieces(struct lh_arena *arena, pieces *list, struct lh_map *seen)
{
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        int64_t since_unix_ms = list->items[first]->observed_since_unix_ms;
        for (; end < list->count && list->items[end]->observed_since_unix_ms == since_unix_ms;
             end++) {
            struct lh_history *earlier = find_earlier(seen, list->items[end]);
            if (!earlier)
                continue;
            LH_TRY(absorb(arena, earlier, list->items[end]));
            list->items[end] = earlier;
        }
        for (size_t i = first; i < end; i++) {
            struct lh_history *process = list->items[i];
            for (enum key key = process->ended ? KEY_SAME_NAMES : KEY_RUNNING_AS;
                 key <= KEY_NEWEST_OF_SERVICE; key++)
                LH_TRY_ALLOC(lh_map_put(seen, key_of(key, process, process->service), process));
        }
    }
    return NULL;
}

struct lh_error *counter_logs_join(struct lh_fleet *fleet)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_AUTO(lh_map_deinit) struct lh_map seen = {0};
    struct lh_history *processes = fleet->processes.items;
    pieces list = {0};
    for (size_t i = 0; i < fleet->processes.count; i++)
        LH_TRY_ALLOC(!processes[i].first_instance || LH_PUSH(&scratch, &list, &processes[i]));
    lh_sort((void *)list.items, list.count, sizeof(void *), first_seen_first);
    LH_TRY(join_pieces(&fleet->arena, &list, &seen));
    for (size_t i = 0; i < list.count; i++) {
        struct lh_history *process = list.items[i];
        const struct lh_history *newest =
            lh_map_get(&seen, key_of(KEY_NEWEST_OF_SERVICE, process, process->service));
        process->ended |= newest && newest != process &&
                          lh_history_end_unix_ms(newest) > lh_history_end_unix_ms(process);
    }
    size_t kept = 0;
    for (size_t i = 0; i < fleet->processes.count; i++) {
        if (processes[i].first_instance)
            carry_totals(&processes[i].counters);
        if (!processes[i].first_instance || processes[i].counters.series.count)
            processes[kept++] = processes[i];
    }
    fleet->processes.count = kept;
    kept = 0;
    for (size_t i = 0; i < fleet->nodes.count; i++) {
        carry_totals(&fleet->nodes.items[i].counters);
        if (fleet->nodes.items[i].counters.series.count)
            fleet->nodes.items[kept++] = fleet->nodes.items[i];
    }
    fleet->nodes.count = kept;
    return NULL;
}
