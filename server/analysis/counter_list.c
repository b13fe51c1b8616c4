#include "server/analysis/counter_list.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "server/analysis/reply_values.h"

struct entry {
    const struct lh_history *process; // NULL for a node
    const char *node;
    const struct lh_counters *counters;
    double growth;
    size_t place; // in the fleet
};

typedef LH_VECTOR(struct entry) entries;

struct listing {
    struct lh_arena *arena;
    const Lh__CountersQuery *query;
    Lh__CountersReply *reply;
};

static struct lh_error *add_owner(const struct listing *listing, const struct entry *entry)
{
    struct lh_arena *arena = listing->arena;
    Lh__CounterOwner *owner = lh_pb_new(arena, &lh__counter_owner__descriptor);
    LH_TRY_ALLOC(owner && LH_PB_ADD(arena, listing->reply, owners, owner) &&
                 copy_text(arena, entry->node, &owner->node));
    const struct lh_history *process = entry->process;
    owner->is_node = !process;
    if (!process)
        return NULL;
    LH_TRY_ALLOC(copy_text(arena, process->service, &owner->service) &&
                 copy_text(arena, process->version, &owner->version));
    if (process->pid)
        LH_PB_SET(owner, pid, process->pid);
    if (process->started_unix_ms)
        LH_PB_SET(owner, started_unix_ms, process->started_unix_ms);
    if (process->ended)
        LH_PB_SET(owner, ended_unix_ms, lh_history_end_unix_ms(process));
    return NULL;
}

static struct lh_error *copy_points(struct lh_arena *arena, const struct lh_series *from,
                                    Lh__Series *series)
{
    size_t count = series->n_points = from->points.count;
    Lh__Point *points = LH_NEW(arena, Lh__Point, count);
    LH_TRY_ALLOC(points && (series->points = LH_NEW(arena, Lh__Point *, count)));
    for (size_t i = 0; i < count; i++) {
        lh__point__init(series->points[i] = &points[i]);
        points[i].time_unix_ms = from->points.items[i].time_unix_ms;
        points[i].value = from->points.items[i].value;
    }
    int64_t span_ms = points[count - 1].time_unix_ms - points[0].time_unix_ms;
    if (span_ms <= 0)
        return NULL;
    double per_hour = (points[count - 1].value - points[0].value) * LH_HOUR_MS / (double)span_ms;
    bool is_bytes = lh_counter_unit(from->counter) == LH_UNIT_BYTES;
    LH_PB_SET(series, per_hour, is_bytes ? round(per_hour) : per_hour);
    return NULL;
}

/// To the latest owner.
static struct lh_error *add_series(const struct listing *listing, const struct lh_series *from)
{
    static const char *const units[] = {
        [LH_UNIT_BYTES] = "bytes", [LH_UNIT_COUNT] = "count", [LH_UNIT_MS] = "ms"};
    struct lh_arena *arena = listing->arena;
    Lh__Series *series = lh_pb_new(arena, &lh__series__descriptor);
    LH_TRY_ALLOC(series && LH_PB_ADD(arena, listing->reply, series, series) &&
                 copy_text(arena, from->name, &series->name) &&
                 copy_text(arena, from->detail, &series->detail));
    series->counter = (char *)lh_counter_name(from->counter);
    series->unit = (char *)units[lh_counter_unit(from->counter)];
    series->cumulative = lh_counter_is_cumulative(from->counter);
    series->owner = (uint32_t)listing->reply->n_owners - 1;
    const Lh__CounterOwner *owner = listing->reply->owners[series->owner];
    series->node = owner->node;
    series->has_pid = owner->has_pid;
    series->pid = owner->pid;
    return copy_points(arena, from, series);
}

/// Ours by number, with the details of each by their latest value; then the others as they came.
static int listed_order(const void *left, const void *right)
{
    const struct lh_series *a = *(const struct lh_series *const *)left;
    const struct lh_series *b = *(const struct lh_series *const *)right;
    if (a->counter != b->counter)
        return LH_COMPARE((unsigned)a->counter - 1, (unsigned)b->counter - 1);
    int order = a->detail && b->detail ? LH_COMPARE(b->points.items[b->points.count - 1].value,
                                                    a->points.items[a->points.count - 1].value)
                                       : LH_COMPARE(a->detail != NULL, b->detail != NULL);
    return order ? order : LH_COMPARE(a, b);
}

static struct lh_error *add_entry(const struct listing *listing, const struct entry *entry)
{
    LH_TRY(add_owner(listing, entry));
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_VECTOR(const struct lh_series *) listed = {0};
    for (size_t i = 0; i < entry->counters->series.count; i++) {
        const struct lh_series *series = &entry->counters->series.items[i];
        if (series->counter != LH_COUNTER_OTHER || listing->query->all)
            LH_TRY_ALLOC(LH_PUSH(&scratch, &listed, series));
    }
    lh_sort(listed.items, listed.count, sizeof *listed.items, listed_order);
    for (size_t i = 0; i < listed.count; i++)
        LH_TRY(add_series(listing, listed.items[i]));
    return NULL;
}

static int most_growth_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->growth != b->growth ? LH_COMPARE(b->growth, a->growth)
                                  : LH_COMPARE(a->place, b->place);
}

static struct lh_error *add_entries(const struct listing *listing, entries *list)
{
    for (size_t i = 0; i < list->count; i++) {
        list->items[i].growth = lh_counters_growth(list->items[i].counters);
        list->items[i].place = i;
    }
    lh_sort(list->items, list->count, sizeof *list->items, most_growth_first);
    size_t limit = listing->query->limit ? listing->query->limit : SIZE_MAX;
    listing->reply->truncated |= list->count > limit;
    for (size_t i = 0; i < LH_MIN(list->count, limit); i++)
        LH_TRY(add_entry(listing, &list->items[i]));
    return NULL;
}

static int64_t sum_over_nodes(const struct lh_fleet *fleet, enum lh_counter counter)
{
    double sum = 0;
    for (size_t i = 0; i < fleet->nodes.count; i++)
        sum += fmax(0, lh_counters_latest(&fleet->nodes.items[i].counters, counter));
    return (int64_t)fmin(sum, (double)(INT64_MAX / 2));
}

static struct lh_error *add_notes(const struct listing *listing, const struct lh_fleet *fleet)
{
    Lh__CountersReply *reply = listing->reply;
    int64_t vanished = sum_over_nodes(fleet, LH_COUNTER_NODE_VANISHED);
    int64_t unreadable = sum_over_nodes(fleet, LH_COUNTER_NODE_UNREADABLE);
    if (vanished || unreadable)
        LH_TRY_ALLOC(LH_PB_SAY(listing->arena, reply, notes,
                               "Entries of /proc that the agent%s skipped since starting: %s had "
                               "vanished, and %s could not be read.",
                               lh_plural(fleet->nodes.count), lh_format_count(vanished).text,
                               lh_format_count(unreadable).text));
    if (fleet->processes.count && !reply->n_series)
        LH_TRY_ALLOC(LH_PB_SAY(listing->arena, reply, notes, "%s",
                               "These snapshots came with no counters; 'leakhound top' and "
                               "'leakhound leaks' read their stacks."));
    return NULL;
}

struct lh_error *counter_list_make(struct lh_arena *arena, const struct lh_fleet *fleet,
                                   const Lh__CountersQuery *query, Lh__CountersReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__counters_reply__descriptor));
    struct listing listing = {arena, query, *reply};
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    entries processes = {0}, nodes = {0};
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        struct entry entry = {process, process->node, &process->counters, 0, 0};
        LH_TRY_ALLOC(!process->counters.series.count || LH_PUSH(&scratch, &processes, entry));
    }
    for (size_t i = 0; i < fleet->nodes.count; i++) {
        const struct lh_node_history *node = &fleet->nodes.items[i];
        LH_TRY_ALLOC(
            LH_PUSH(&scratch, &nodes, (struct entry){NULL, node->name, &node->counters, 0, 0}));
    }
    (*reply)->processes_total = (int64_t)processes.count;
    (*reply)->nodes_total = (int64_t)nodes.count;
    LH_TRY(add_entries(&listing, &processes));
    LH_TRY(add_entries(&listing, &nodes));
    return add_notes(&listing, fleet);
}
