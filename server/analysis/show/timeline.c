#include "server/analysis/show/timeline.h"

#include "base/text.h"
#include "server/analysis/reach.h"
#include "server/analysis/reply_values.h"
#include "server/analysis/show/holdings.h"

enum { PRESENCES = LH__PRESENCE__CLEAR + 1, MOST_RESTARTS = 32 };

/// Of traces, to be read as their total or their mean.
struct sum {
    double bytes[AXIS_STEPS], known[AXIS_STEPS];
    double live_bytes;
    size_t count, running;
};

struct node {
    const struct subject **subjects; // in the order of their starts
    size_t count;
    Lh__Presence presence;
    double bytes_per_s;
    struct sum sum;
};

struct version {
    const char *name;
    double released_unix_s;
    struct sum sum;
};

struct drawing {
    struct lh_arena *arena;
    const struct lead *lead;
    struct axis axis;
    Lh__Timeline *timeline;
    struct lh_arena scratch;
    LH_VECTOR(struct node) nodes;
    LH_VECTOR(struct version) versions; // oldest first
    struct lh_map version_numbers;      // by name, from 1
};

static void drawing_deinit(struct drawing *drawing)
{
    lh_map_deinit(&drawing->version_numbers);
    lh_arena_deinit(&drawing->scratch);
}

static void sum_add(struct sum *sum, const struct trace *trace, size_t steps, bool is_running)
{
    for (size_t i = 0; i < steps; i++) {
        sum->bytes[i] += isnan(trace->bytes[i]) ? 0 : trace->bytes[i];
        sum->known[i] += !isnan(trace->bytes[i]);
    }
    sum->live_bytes += is_running ? trace->live_bytes : 0;
    sum->running += is_running;
    sum->count++;
}

static struct trace sum_read(const struct sum *sum, bool as_mean)
{
    struct trace trace = {.live_bytes = sum->live_bytes /
                                        (as_mean && sum->running ? (double)sum->running : 1)};
    for (size_t i = 0; i < AXIS_STEPS; i++)
        trace.bytes[i] = sum->known[i] > 0 ? sum->bytes[i] / (as_mean ? sum->known[i] : 1) : NAN;
    return trace;
}

static struct lh_error *export_points(const struct drawing *drawing, const struct trace *trace,
                                      Lh__GrowthPoint ***points, size_t *count)
{
    LH_TRY_ALLOC(*points = LH_NEW(drawing->arena, Lh__GrowthPoint *, drawing->axis.steps));
    for (size_t i = 0; i < drawing->axis.steps; i++) {
        if (isnan(trace->bytes[i]))
            continue;
        Lh__GrowthPoint *point = lh_pb_new(drawing->arena, &lh__growth_point__descriptor);
        LH_TRY_ALLOC((*points)[(*count)++] = point);
        point->time_unix_ms = llround(1000 * axis_unix_s(&drawing->axis, i));
        point->live_bytes = whole(trace->bytes[i]);
    }
    return NULL;
}

/// Fills the fields that the messages for a node, a mean and a version name alike.
#define EXPORT_SUM(drawing, sum, as_mean, message)                                                 \
    ({                                                                                             \
        struct trace read_ = sum_read(sum, as_mean);                                               \
        if ((sum)->running)                                                                        \
            LH_PB_SET(message, live_bytes, whole(read_.live_bytes));                               \
        export_points(drawing, &read_, &(message)->points, &(message)->n_points);                  \
    })

static int by_start(const void *left, const void *right)
{
    const struct subject *a = *(const struct subject *const *)left;
    const struct subject *b = *(const struct subject *const *)right;
    double a_unix_s = subject_started_unix_s(a), b_unix_s = subject_started_unix_s(b);
    return a_unix_s != b_unix_s ? LH_COMPARE(a_unix_s, b_unix_s) : LH_COMPARE(a, b);
}

static int by_node_then_start(const void *left, const void *right)
{
    const struct subject *a = *(const struct subject *const *)left;
    const struct subject *b = *(const struct subject *const *)right;
    return a->node != b->node ? LH_COMPARE(a->node, b->node) : by_start(left, right);
}

static struct lh_error *list_versions(struct drawing *drawing, const struct subject **subjects,
                                      size_t count)
{
    lh_sort(subjects, count, sizeof *subjects, by_start);
    for (size_t i = 0; i < count; i++) {
        struct version fresh = {.name = subjects[i]->process->version,
                                .released_unix_s = subject_started_unix_s(subjects[i])};
        struct lh_map_entry *entry =
            lh_map_insert(&drawing->version_numbers, lh_hash_text(0, fresh.name));
        LH_TRY_ALLOC(entry);
        if (entry->number)
            continue;
        LH_TRY_ALLOC(LH_PUSH(&drawing->scratch, &drawing->versions, fresh));
        entry->number = drawing->versions.count;
    }
    return NULL;
}

static bool grows(const struct lead *lead)
{
    return lead->bug->trend.course == COURSE_GROWING;
}

/// For one process; NAN if the version was not watched.
static double version_bytes_per_s(const struct extent *extent, const char *version)
{
    for (size_t i = 0; i < extent->releases.count; i++) {
        const struct release *release = &extent->releases.items[i];
        if (lh_text_equal(release->version, version) && release->watched_s > 0)
            return release->gained_bytes / release->watched_s;
    }
    return NAN;
}

/// How many of the node's mean processes those that run there now are worth, so that the time
/// before a release does not dilute its rate. A node where none runs counts its last.
static double processes_now(const struct lead *lead, const struct node *node)
{
    double now = 0, count = 0, weighed = 0, weight_s = 0;
    for (size_t i = 0; i < node->count; i++) {
        const struct subject *subject = node->subjects[i];
        double rate = fmax(0, version_bytes_per_s(lead->extent, subject->process->version));
        double span_s = subject->age_s - (lead->bug->trend.from_series ? subject->first_age_s : 0);
        weighed += rate * span_s;
        weight_s += span_s;
        if (node->sum.running ? subject->running : i + 1 == node->count) {
            now += rate;
            count++;
        }
    }
    return weighed > 0 ? now * weight_s / weighed : count;
}

/// Takes the verdict's own figures, so that these agree with the finding.
static struct lh_error *rate_nodes(struct drawing *drawing)
{
    const struct lead *lead = drawing->lead;
    size_t count = drawing->nodes.count;
    Lh__Presence *presences = LH_NEW(&drawing->scratch, Lh__Presence, count);
    LH_TRY_ALLOC(presences);
    reach_presences(lead->bug, lead->extent, count, presences);
    for (size_t i = 0; i < count; i++) {
        struct node *node = &drawing->nodes.items[i];
        double watched_s = extent_watched_s(&lead->bug->trend, lead->extent->places[i].spans);
        node->presence = presences[i];
        if (watched_s > 0)
            node->bytes_per_s =
                lead->extent->gains[i].bytes / watched_s * processes_now(lead, node);
    }
    return NULL;
}

static struct lh_error *add_subjects(struct drawing *drawing)
{
    const struct service *service = drawing->lead->inquiry->service;
    size_t count = service->subjects.count;
    const struct subject **subjects = LH_NEW(&drawing->scratch, const struct subject *, count);
    LH_TRY_ALLOC(subjects && LH_RESERVE(&drawing->scratch, &drawing->nodes, service->node_count));
    for (size_t i = 0; i < count; i++)
        subjects[i] = &service->subjects.items[i];
    LH_TRY(list_versions(drawing, subjects, count));
    lh_sort(subjects, count, sizeof *subjects, by_node_then_start);
    for (size_t i = 0; i < count; i++) {
        const struct subject *subject = subjects[i];
        if (!i || subject->node != subjects[i - 1]->node) {
            struct node fresh = {.subjects = &subjects[i], .presence = LH__PRESENCE__UNDECIDED};
            LH_TRY_ALLOC(LH_PUSH(&drawing->scratch, &drawing->nodes, fresh));
        }
        struct node *node = &drawing->nodes.items[drawing->nodes.count - 1];
        size_t version =
            lh_map_find(&drawing->version_numbers, lh_hash_text(0, subject->process->version))
                ->number;
        struct trace trace = trace_of(drawing->lead, subject, &drawing->axis);
        node->count++;
        sum_add(&node->sum, &trace, drawing->axis.steps, subject->running);
        sum_add(&drawing->versions.items[version - 1].sum, &trace, drawing->axis.steps,
                subject->running);
    }
    return NULL;
}

static struct lh_error *add_restarts(const struct drawing *drawing, const struct node *node,
                                     Lh__NodeGrowth *growth)
{
    const char *version = node->subjects[0]->process->version;
    LH_TRY_ALLOC(copy_text(drawing->arena, version, &growth->first_version));
    double first_end_unix_s = INFINITY;
    for (size_t i = 0; i < node->count; i++) {
        const struct subject *subject = node->subjects[i];
        double started_unix_s = subject_started_unix_s(subject);
        bool is_restart = started_unix_s >= first_end_unix_s ||
                          !lh_text_equal(subject->process->version, version);
        version = subject->process->version;
        if (!subject->running)
            first_end_unix_s = fmin(first_end_unix_s, subject_unix_s(subject, subject->age_s));
        if (!is_restart || started_unix_s < drawing->axis.since_unix_s)
            continue;
        Lh__Restart *restart = lh_pb_new(drawing->arena, &lh__restart__descriptor);
        LH_TRY_ALLOC(restart && LH_PB_ADD(drawing->arena, growth, restarts, restart));
        restart->time_unix_ms = llround(1000 * started_unix_s);
        LH_TRY_ALLOC(copy_text(drawing->arena, version, &restart->version));
    }
    if (growth->n_restarts > MOST_RESTARTS) {
        growth->restarts += growth->n_restarts - MOST_RESTARTS;
        growth->n_restarts = MOST_RESTARTS;
    }
    return NULL;
}

static struct lh_error *export_node(const struct drawing *drawing, const struct node *node)
{
    Lh__NodeGrowth *growth = lh_pb_new(drawing->arena, &lh__node_growth__descriptor);
    LH_TRY_ALLOC(growth && LH_PB_ADD(drawing->arena, drawing->timeline, nodes, growth));
    growth->presence = node->presence;
    if (grows(drawing->lead))
        LH_PB_SET(growth, bytes_per_hour, whole(3600 * node->bytes_per_s));
    LH_TRY_ALLOC(copy_text(drawing->arena, node->subjects[0]->process->node, &growth->node));
    LH_TRY(add_restarts(drawing, node, growth));
    return EXPORT_SUM(drawing, &node->sum, false, growth);
}

static struct lh_error *export_mean(const struct drawing *drawing, const struct node *nodes,
                                    size_t count)
{
    struct sum sum = {0};
    double bytes_per_s = 0;
    for (size_t i = 0; i < count; i++) {
        bytes_per_s += nodes[i].bytes_per_s / (double)count;
        struct trace total = sum_read(&nodes[i].sum, false);
        sum_add(&sum, &total, drawing->axis.steps, nodes[i].sum.running > 0);
    }
    Lh__NodesGrowth *mean = lh_pb_new(drawing->arena, &lh__nodes_growth__descriptor);
    LH_TRY_ALLOC(mean && LH_PB_ADD(drawing->arena, drawing->timeline, means, mean));
    mean->presence = nodes->presence;
    mean->nodes = (int64_t)count;
    if (grows(drawing->lead))
        LH_PB_SET(mean, bytes_per_hour, whole(3600 * bytes_per_s));
    return EXPORT_SUM(drawing, &sum, true, mean);
}

static int by_presence_then_rate(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    int order = LH_COMPARE(a->presence, b->presence);
    order = order ? order : LH_COMPARE(b->bytes_per_s, a->bytes_per_s);
    order = order ? order : LH_COMPARE(b->sum.live_bytes, a->sum.live_bytes);
    return order ? order : LH_COMPARE(a->subjects[0]->node, b->subjects[0]->node);
}

/// In turns, so that a few nodes that differ from the rest are all seen. Those that grow get two.
static void share_places(const size_t *counts, size_t places, size_t *shares)
{
    static const Lh__Presence turns[] = {LH__PRESENCE__GROWING, LH__PRESENCE__CLEAR,
                                         LH__PRESENCE__GROWING, LH__PRESENCE__UNDECIDED,
                                         LH__PRESENCE__GROWING};
    for (size_t turn = 0; places; turn++) {
        Lh__Presence presence = turns[turn % LH_COUNT(turns)];
        if (shares[presence] < counts[presence]) {
            shares[presence]++;
            places--;
        }
    }
}

static struct lh_error *export_nodes(struct drawing *drawing, uint32_t limit)
{
    struct node *nodes = drawing->nodes.items;
    size_t total = drawing->nodes.count, counts[PRESENCES] = {0}, shares[PRESENCES] = {0};
    lh_sort(nodes, total, sizeof *nodes, by_presence_then_rate);
    for (size_t i = 0; i < total; i++)
        counts[nodes[i].presence]++;
    drawing->timeline->truncated = limit && limit < total;
    share_places(counts, drawing->timeline->truncated ? limit : total, shares);
    for (size_t i = 0; i < PRESENCES; nodes += counts[i++]) {
        if (counts[i])
            LH_TRY(export_mean(drawing, nodes, counts[i]));
        for (size_t j = 0; j < shares[i]; j++)
            LH_TRY(export_node(drawing, &nodes[j ? j * (counts[i] - 1) / (shares[i] - 1) : 0]));
    }
    return NULL;
}

static bool is_among(const char *name, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lh_text_equal(name, names[i]))
            return true;
    return false;
}

static struct lh_error *export_version(const struct drawing *drawing, const struct version *version)
{
    const Lh__Finding *finding = drawing->lead->finding;
    Lh__VersionGrowth *growth = lh_pb_new(drawing->arena, &lh__version_growth__descriptor);
    LH_TRY_ALLOC(growth && LH_PB_ADD(drawing->arena, drawing->timeline, versions, growth));
    growth->presence = LH__PRESENCE__UNDECIDED;
    if (is_among(version->name, finding->versions_with, finding->n_versions_with))
        growth->presence = LH__PRESENCE__GROWING;
    else if (is_among(version->name, finding->versions_without, finding->n_versions_without))
        growth->presence = LH__PRESENCE__CLEAR;
    double bytes_per_s = version_bytes_per_s(drawing->lead->extent, version->name);
    if (grows(drawing->lead) && !isnan(bytes_per_s))
        LH_PB_SET(growth, bytes_per_hour, whole(3600 * bytes_per_s));
    LH_PB_SET(growth, released_unix_ms, llround(1000 * version->released_unix_s));
    growth->processes = (int64_t)version->sum.count;
    LH_TRY_ALLOC(copy_text(drawing->arena, version->name, &growth->version));
    return EXPORT_SUM(drawing, &version->sum, true, growth);
}

struct lh_error *timeline_draw(struct lh_arena *arena, const struct lead *lead, uint32_t limit,
                               Lh__Timeline **timeline)
{
    LH_TRY_ALLOC(*timeline = lh_pb_new(arena, &lh__timeline__descriptor));
    LH_AUTO(drawing_deinit)
    struct drawing drawing = {
        .arena = arena, .lead = lead, .axis = axis_of(lead), .timeline = *timeline};
    drawing.timeline->basis = drawing.axis.basis;
    drawing.timeline->since_unix_ms = llround(1000 * drawing.axis.since_unix_s);
    drawing.timeline->until_unix_ms = llround(1000 * drawing.axis.until_unix_s);
    drawing.timeline->steps = (uint32_t)drawing.axis.steps;
    LH_TRY(add_subjects(&drawing));
    if (grows(lead))
        LH_TRY(rate_nodes(&drawing));
    LH_TRY(export_nodes(&drawing, limit));
    for (size_t i = 0; i < drawing.versions.count; i++)
        LH_TRY(export_version(&drawing, &drawing.versions.items[i]));
    return NULL;
}
