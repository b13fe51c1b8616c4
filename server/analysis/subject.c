#include "server/analysis/subject.h"

#include <math.h>

#include "base/text.h"
#include "proto/rows.h"

static void read_last_rows(const struct subject *subject, struct service *service)
{
    service->counts_frees |= subject->process->counts_frees;
    bool has_freed = false;
    LH_EACH_ROW (at, subject->last) {
        service->holds[at.row.kind] = true;
        has_freed |= at.row.freed_samples > 0;
    }
    service->counts_frees |= has_freed;
}

/// A file's cohorts may be wider than a probe's, and too few to judge. A long series then serves.
static size_t count_cohorts(const struct subject *subject)
{
    if (subject->last->cohort_seconds <= 0)
        return 0;
    double spanned = ceil(subject->age_s / (double)subject->last->cohort_seconds);
    bool are_coarse = spanned < LEAST_COHORTS && subject->last->cohort_seconds > 1;
    bool has_long_series =
        subject->snapshot_count > LEAST_INTERVALS &&
        subject->age_s - subject->first_age_s >= LEAST_SHARE_OF_LIFE * subject->age_s;
    return are_coarse && has_long_series ? 0 : (size_t)fmax(1, fmin(spanned, LH_MAX_COHORTS));
}

static struct lh_error *add_subject(struct lh_arena *arena, const struct lh_history *whole,
                                    struct service *service)
{
    const struct lh_snapshot *latest = &whole->snapshots.items[whole->snapshots.count - 1];
    const struct lh_history *process;
    blind_spots_add(&service->blind_spots, latest);
    LH_TRY(blind_spots_cut(arena, whole, &process));
    if (!process)
        return NULL;
    size_t usable = 0;
    while (usable < process->snapshots.count && !process->snapshots.items[usable].final)
        usable++;
    if (!usable)
        return NULL;
    size_t count = LH_MIN(usable, (size_t)SUBJECT_MAX_SNAPSHOTS);
    struct subject subject = {.process = process, .snapshot_count = count};
    LH_TRY_ALLOC(subject.snapshots = LH_NEW(arena, const struct lh_snapshot *, count));
    for (size_t i = 0; i < count; i++)
        subject.snapshots[i] = &process->snapshots.items[i ? i * (usable - 1) / (count - 1) : 0];
    subject.last = &process->snapshots.items[usable - 1];
    subject.seen_unix_ms = (latest->paused ? latest : subject.last)->time_unix_ms;
    subject.first_age_s = snapshot_age_s(process->snapshots.items);
    subject.age_s = snapshot_age_s(subject.last);
    subject.cohort_count = count_cohorts(&subject);
    subject.lossy = subject.last->lost_samples > 0;
    read_last_rows(&subject, service);
    subject.running = !process->ended && usable == process->snapshots.count;
    LH_TRY_ALLOC(LH_PUSH(arena, &service->subjects, subject));
    return NULL;
}

static int by_node_then_newest(const void *left, const void *right)
{
    const struct lh_history *a = ((const struct subject *)left)->process;
    const struct lh_history *b = ((const struct subject *)right)->process;
    int order = lh_text_compare(a->node, b->node);
    order = order ? order : LH_COMPARE(b->started_unix_ms, a->started_unix_ms);
    return order ? order : LH_COMPARE(a, b);
}

/// The longest usual gap between snapshots, or infinity if no process has two.
static double interval_s(const struct service *service)
{
    double longest_s = 0;
    for (size_t i = 0; i < service->subjects.count; i++) {
        const struct subject *subject = &service->subjects.items[i];
        if (subject->snapshot_count > 1)
            longest_s = fmax(longest_s, (subject->age_s - subject->first_age_s) /
                                            (double)(subject->snapshot_count - 1));
    }
    return longest_s > 0 ? longest_s : INFINITY;
}

/// From a node's first snapshot to its last, by its own clock.
struct watch {
    int64_t from_unix_ms, to_unix_ms;
};

/// `subjects` are in order of node. Numbers the nodes, and gives each one's watch.
static void find_nodes(struct service *service, struct watch *watches)
{
    struct subject *subjects = service->subjects.items;
    for (size_t i = 0; i < service->subjects.count; i++) {
        if (!i || !lh_text_equal(subjects[i - 1].process->node, subjects[i].process->node))
            watches[service->node_count++] = (struct watch){INT64_MAX, INT64_MIN};
        struct watch *watch = &watches[subjects[i].node = service->node_count - 1];
        watch->from_unix_ms = LH_MIN(watch->from_unix_ms, subjects[i].snapshots[0]->time_unix_ms);
        watch->to_unix_ms = LH_MAX(watch->to_unix_ms, subjects[i].seen_unix_ms);
    }
}

/// When the window ends by a node's clock. One that was watched for as long as the latest node,
/// and mostly at the same time, has a clock that is behind: it did not fall silent.
static int64_t end_by_clock_of(struct watch node, struct watch latest, double silence_ms)
{
    double length_ms = (double)(latest.to_unix_ms - latest.from_unix_ms);
    bool is_behind = (double)(node.to_unix_ms - node.from_unix_ms) >= length_ms - silence_ms &&
                     (double)(latest.to_unix_ms - node.to_unix_ms) <= length_ms / 2;
    return is_behind ? node.to_unix_ms : latest.to_unix_ms;
}

/// A process that fell silent has ended. A file need not report ends, so there it also has if its
/// node went on to one that started later.
static void find_running(struct service *service, const struct watch *watches)
{
    struct subject *subjects = service->subjects.items;
    size_t count = service->subjects.count;
    double silence_ms = 2000 * interval_s(service);
    struct watch latest = watches[0];
    for (size_t i = 1; i < service->node_count; i++)
        if (watches[i].to_unix_ms > latest.to_unix_ms)
            latest = watches[i];

    bool any_running = false;
    const struct lh_history *newest = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!newest || subjects[i - 1].node != subjects[i].node)
            newest = subjects[i].process;
        int64_t seen_unix_ms = subjects[i].seen_unix_ms;
        int64_t end_unix_ms = end_by_clock_of(watches[subjects[i].node], latest, silence_ms);
        bool replaced =
            subject_was_replaced(subjects[i].process, seen_unix_ms, newest->started_unix_ms);
        subjects[i].running &= (double)(end_unix_ms - seen_unix_ms) <= silence_ms && !replaced;
        any_running |= subjects[i].running;
    }
    for (size_t i = 0; !any_running && i < count; i++)
        subjects[i].running = (double)(latest.to_unix_ms - subjects[i].seen_unix_ms) <= silence_ms;
}

static int by_age(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;
    return a->age_s != b->age_s ? LH_COMPARE(b->age_s, a->age_s)
                                : LH_COMPARE(a->process, b->process);
}

static int quality_rank(const struct subject *subject)
{
    return 2 * subject->lossy + !subject->cohort_count;
}

static int by_quality_then_age(const void *a, const void *b)
{
    int order = LH_COMPARE(quality_rank(a), quality_rank(b));
    return order ? order : by_age(a, b);
}

/// Of subjects sorted by age, how many are at least half as old as the one in which the middle of
/// all their uptime lies. In a younger one, a cache that is still filling would pass for a leak.
static size_t count_eldest(const struct subject *subjects, size_t count)
{
    double total_s = 0, passed_s = 0;
    for (size_t i = 0; i < count; i++)
        total_s += subjects[i].age_s;
    size_t middle = 0;
    while (middle + 1 < count && (passed_s += subjects[middle].age_s) < total_s / 2)
        middle++;
    size_t eldest = middle + 1;
    while (eldest < count && subjects[eldest].age_s >= subjects[middle].age_s / 2)
        eldest++;
    return eldest;
}

struct peers peers_of(const struct subject *subjects, size_t count)
{
    struct peers peers = {.subjects = subjects,
                          .count = count,
                          .has_cohorts = subjects->cohort_count > 0,
                          .lossy = subjects->lossy,
                          .exact = true};
    double with_series = 0;
    for (size_t i = 0; i < count; i++) {
        with_series += subjects[i].snapshot_count > 1;
        peers.exact &= subjects[i].last->sample_bytes == 1;
        peers.age_s += subjects[i].age_s;
        peers.window_s += subjects[i].age_s - subjects[i].first_age_s;
        peers.cohort_count += (double)subjects[i].cohort_count;
        peers.interval_count += (double)(subjects[i].snapshot_count - 1);
    }
    peers.age_s /= (double)count;
    peers.window_s /= fmax(with_series, 1);
    peers.cohort_count /= (double)count;
    peers.interval_count /= fmax(with_series, 1);
    return peers;
}

static struct lh_error *add_groups(struct lh_arena *arena, struct subject *alike, size_t count,
                                   struct service *service)
{
    lh_sort(alike, count, sizeof *alike, by_quality_then_age);
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count && quality_rank(&alike[to]) == quality_rank(&alike[from]))
            to++;
        LH_TRY_ALLOC(LH_PUSH(arena, &service->groups, peers_of(alike + from, to - from)));
    }
    return NULL;
}

struct lh_error *service_init(struct lh_arena *arena, const struct lh_history *const *processes,
                              size_t count, struct service *service)
{
    *service = (struct service){.name = processes[0]->service};
    for (size_t i = 0; i < count; i++)
        LH_TRY(add_subject(arena, processes[i], service));
    struct subject *subjects = service->subjects.items;
    struct watch *watches = LH_NEW(arena, struct watch, count);
    LH_TRY_ALLOC(watches);
    lh_sort(subjects, service->subjects.count, sizeof *subjects, by_node_then_newest);
    find_nodes(service, watches);
    find_running(service, watches);
    lh_sort(subjects, service->subjects.count, sizeof *subjects, by_age);
    for (size_t from = 0; from < service->subjects.count;) {
        size_t alike = count_eldest(subjects + from, service->subjects.count - from);
        LH_TRY(add_groups(arena, subjects + from, alike, service));
        from += alike;
    }
    return NULL;
}

double subject_private_bytes_per_s(const struct subject *subject)
{
    const struct lh_series *series =
        lh_counters_find(&subject->process->counters, LH_COUNTER_PRIVATE);
    size_t count = lh_series_count_until(series, subject->last->time_unix_ms);
    if (count < 2)
        return 0;
    const struct lh_point *from = &series->points.items[(count - 1) / 2];
    const struct lh_point *to = &series->points.items[count - 1];
    return 1000 * (to->value - from->value) /
           fmax(1, (double)(to->time_unix_ms - from->time_unix_ms));
}
