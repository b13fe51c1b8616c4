#include "server/analysis/extent.h"

#include <math.h>

#include "base/hash.h"
#include "base/text.h"

/// Start times are only this exact.
enum { START_TOLERANCE_MS = 1000 };

enum { NO_SIDE = -1 };

/// The ages of a subject between which a bug's rate is taken.
struct stretch {
    bool from_series;
    double onset_s, from_s, to_s;
};

/// What the measuring of all bugs shares, so that its cost is not bugs times processes.
struct gauge {
    LH_VECTOR(struct release) releases; // oldest first
    struct lh_map release_numbers;      // by version, from 1
    struct spans running_spans;
    struct place *places;
    size_t *release_of_subject;
    int *side_of_subject; // in the rivalry; NO_SIDE if it was not attached, or has no counters
    double private_rise_bytes[RIVAL_SIDES];
};

static void gauge_deinit(struct gauge *gauge)
{
    lh_map_deinit(&gauge->release_numbers);
}

static struct lh_map_entry *release_entry(const struct gauge *gauge, const char *version)
{
    return lh_map_find(&gauge->release_numbers, lh_hash_text(0, version));
}

static double curve_begin_s(const struct subject *subject, bool from_series)
{
    return from_series || !subject->cohort_count ? subject->first_age_s
                                                 : subject_cohort_end_s(subject, 0);
}

static struct spans spans_of(const struct subject *subject)
{
    return (struct spans){.series_s = subject->age_s - curve_begin_s(subject, true),
                          .cohorts_s = subject->age_s - curve_begin_s(subject, false)};
}

static void add_spans(struct spans *spans, const struct subject *subject)
{
    spans->series_s += spans_of(subject).series_s;
    spans->cohorts_s += spans_of(subject).cohorts_s;
    spans->processes++;
}

double extent_watched_s(const struct trend *trend, struct spans spans)
{
    return (trend->from_series ? spans.series_s : spans.cohorts_s) *
           (trend->shape.steady_to - trend->shape.steady_from) / CURVE_SLICES;
}

double extent_event_bytes(const struct extent *extent, const struct bug *bug, struct spans spans)
{
    double own_share =
        fmax(bug->trend.own_burst_samples, 1) / fmax(bug->trend.shape.event_samples, 1);
    double share_of_peers = (double)spans.processes / (double)bug->peers->count;
    return extent->event_bytes * fmin(fmax(own_share, share_of_peers), 1);
}

static struct stretch stretch_of(const struct trend *trend, const struct subject *subject)
{
    bool from_series = trend->from_series || !subject->cohort_count;
    double begin_s = curve_begin_s(subject, from_series);
    double slice_s = (subject->age_s - begin_s) / CURVE_SLICES;
    return (struct stretch){
        .from_series = from_series,
        .onset_s = trend->from_series ? begin_s + slice_s * trend->from : 0,
        .from_s = begin_s + slice_s * trend->shape.steady_from,
        .to_s = begin_s + slice_s * trend->shape.steady_to,
    };
}

static double held_at(const struct track *track, const struct subject *subject, double age_s)
{
    for (size_t i = 1; i < subject->snapshot_count; i++) {
        double from_s = snapshot_age_s(subject->snapshots[i - 1]);
        double to_s = snapshot_age_s(subject->snapshots[i]);
        if (age_s < to_s && from_s < to_s)
            return track->held_bytes[i - 1] + (track->held_bytes[i] - track->held_bytes[i - 1]) *
                                                  (age_s - from_s) / (to_s - from_s);
    }
    return track->held_bytes[subject->snapshot_count - 1];
}

static double born_before(const double *born, const struct subject *subject, double age_s)
{
    double width_s = (double)subject->last->cohort_seconds, sum = 0;
    for (size_t i = 0; i < subject->cohort_count && (double)i * width_s < age_s; i++) {
        double from_s = (double)i * width_s;
        double to_s = subject_cohort_end_s(subject, i);
        sum += born[i] * (age_s < to_s ? (age_s - from_s) / (to_s - from_s) : 1);
    }
    return sum;
}

static double born_during(const double *born, const struct subject *subject, struct stretch stretch)
{
    return born_before(born, subject, stretch.to_s) - born_before(born, subject, stretch.from_s);
}

struct gain {
    double bytes, samples;
};

/// What a stack gained may be of much smaller blocks than what it held at first.
static double bytes_per_added_sample(const struct track *track, const struct subject *subject)
{
    double first_bytes = track->held_bytes[track->first_held];
    double bytes = track->held_bytes[subject->snapshot_count - 1] - first_bytes;
    if (bytes <= 0)
        return track->bytes_per_sample;
    double samples = track->samples - first_bytes / track->first_bytes_per_sample;
    return samples >= 1 ? bytes / samples : track->bytes_per_sample;
}

static struct gain gain_over(const struct track *track, const struct subject *subject,
                             struct stretch stretch)
{
    if (!stretch.from_series)
        return (struct gain){born_during(track->born_bytes, subject, stretch),
                             born_during(track->born_samples, subject, stretch)};
    double bytes = held_at(track, subject, stretch.to_s) - held_at(track, subject, stretch.from_s);
    return (struct gain){bytes, bytes / bytes_per_added_sample(track, subject)};
}

static bool was_attached(const struct subject *subject)
{
    const struct lh_history *process = subject->process;
    return subject->last->attached ||
           (process->started_unix_ms &&
            process->observed_since_unix_ms - process->started_unix_ms > START_TOLERANCE_MS);
}

static double attached_rise_bytes(const struct subject *subject)
{
    return was_attached(subject) && subject->age_s > 0 ? rivals_private_rise(subject) : NAN;
}

static struct lh_error *pick_sides(struct gauge *gauge, struct lh_arena *arena,
                                   const struct service *service)
{
    const struct subject *subjects = service->subjects.items;
    LH_TRY_ALLOC(gauge->side_of_subject = LH_NEW(arena, int, service->subjects.count));
    double all_bytes = 0, all_s = 0;
    for (size_t i = 0; i < service->subjects.count; i++) {
        double bytes = attached_rise_bytes(&subjects[i]);
        all_bytes += isnan(bytes) ? 0 : bytes;
        all_s += isnan(bytes) ? 0 : subjects[i].age_s;
    }
    for (size_t i = 0; i < service->subjects.count; i++) {
        double bytes = attached_rise_bytes(&subjects[i]);
        int side = isnan(bytes) ? NO_SIDE : bytes / subjects[i].age_s > all_bytes / all_s / 2;
        gauge->side_of_subject[i] = side;
        if (side != NO_SIDE)
            gauge->private_rise_bytes[side] += bytes;
    }
    return NULL;
}

static void add_rivalry(struct extent *extent, const struct trend *trend, const struct track *track,
                        const struct subject *subject, int side)
{
    struct stretch stretch = stretch_of(trend, subject);
    if (side != NO_SIDE && stretch.to_s > stretch.from_s)
        extent->rival.seen_bytes[side] += gain_over(track, subject, stretch).bytes *
                                          subject->age_s / (stretch.to_s - stretch.from_s);
}

static struct lh_error *settle_rivals(const struct gauge *gauge, struct lh_arena *arena,
                                      struct extent *extents, size_t count)
{
    struct rival **rivals = LH_NEW(arena, struct rival *, count);
    LH_TRY_ALLOC(rivals);
    for (size_t i = 0; i < count; i++) {
        rivals[i] = &extents[i].rival;
        rivals[i]->error = extents[i].rate_error;
    }
    rivals_settle(rivals, count, gauge->private_rise_bytes);
    return NULL;
}

static void add_holdings(struct extent *extent, const struct track *track)
{
    extent->live_bytes += track->live_bytes;
    extent->live_count += track->live_count;
    extent->samples += track->samples;
    extent->freed_samples += track->freed_samples;
}

static void add_gain(struct extent *extent, const struct track *track,
                     const struct subject *subject, struct stretch stretch, size_t release)
{
    struct gain gain = gain_over(track, subject, stretch);
    double bytes = gain.bytes;
    extent->gains[subject->node].bytes += bytes;
    if (extent->gains[subject->node].is_bystander)
        return;
    extent->releases.items[release].gained_bytes += bytes;
    extent->gained_bytes += bytes;
    extent->gained_samples += gain.samples;
    extent->running_gained_bytes += subject->running ? bytes : 0;
    if (bytes <= 0)
        return;
    extent->since_unix_s = fmin(extent->since_unix_s, subject_unix_s(subject, stretch.onset_s));
    if (was_attached(subject)) {
        double rise = subject_private_bytes_per_s(subject) * (stretch.to_s - stretch.from_s);
        extent->attached_bytes += bytes;
        extent->borne_out_bytes += fmin(fmax(rise, 0), bytes);
    }
}

static int by_beginning(const void *left, const void *right)
{
    const struct release *a = left, *b = right;
    return a->began_unix_s != b->began_unix_s ? LH_COMPARE(a->began_unix_s, b->began_unix_s)
                                              : lh_text_compare(a->version, b->version);
}

static struct lh_error *list_releases(struct gauge *gauge, struct lh_arena *arena,
                                      const struct service *service)
{
    for (size_t i = 0; i < service->subjects.count; i++) {
        const struct subject *subject = &service->subjects.items[i];
        struct release fresh = {.version = subject->process->version, .began_unix_s = INFINITY};
        struct lh_map_entry *entry =
            lh_map_insert(&gauge->release_numbers, lh_hash_text(0, fresh.version));
        LH_TRY_ALLOC(entry && (entry->number || LH_PUSH(arena, &gauge->releases, fresh)));
        if (!entry->number)
            entry->number = gauge->releases.count;
        struct release *release = &gauge->releases.items[entry->number - 1];
        release->began_unix_s = fmin(release->began_unix_s, subject_unix_s(subject, 0));
        release->running += subject->running;
        add_spans(&release->spans, subject);
        gauge->places[subject->node].node = subject->process->node;
        add_spans(&gauge->places[subject->node].spans, subject);
        if (subject->running)
            add_spans(&gauge->running_spans, subject);
    }
    lh_sort(gauge->releases.items, gauge->releases.count, sizeof(struct release), by_beginning);
    for (size_t i = 0; i < gauge->releases.count; i++)
        release_entry(gauge, gauge->releases.items[i].version)->number = i + 1;
    LH_TRY_ALLOC(gauge->release_of_subject = LH_NEW(arena, size_t, service->subjects.count));
    for (size_t i = 0; i < service->subjects.count; i++)
        gauge->release_of_subject[i] =
            release_entry(gauge, service->subjects.items[i].process->version)->number - 1;
    return NULL;
}

static void mark_bystanders(const struct bug *bug, size_t node_count, struct place_gain *gains)
{
    for (size_t i = 0; i < node_count; i++)
        gains[i].is_bystander = bug->minorities.count > 0;
    for (size_t i = 0; i < bug->minorities.count; i++)
        for (size_t j = 0; j < bug->minorities.items[i]->count; j++)
            gains[bug->minorities.items[i]->subjects[j].node].is_bystander = false;
}

static struct lh_error *extent_init(struct lh_arena *arena, const struct gauge *gauge,
                                    size_t node_count, const struct bug *bug, struct extent *extent)
{
    const struct trend *trend = &bug->trend;
    *extent = (struct extent){.since_unix_s = INFINITY,
                              .running_watched_s = extent_watched_s(trend, gauge->running_spans),
                              .release_of_subject = gauge->release_of_subject,
                              .places = gauge->places};
    if (trend->course != COURSE_GROWING)
        return NULL;
    LH_TRY_ALLOC(extent->gains = LH_NEW(arena, struct place_gain, node_count));
    mark_bystanders(bug, node_count, extent->gains);
    for (size_t i = 0; i < gauge->releases.count; i++) {
        struct release release = gauge->releases.items[i];
        extent->watched_s += release.watched_s = extent_watched_s(trend, release.spans);
        LH_TRY_ALLOC(LH_PUSH(arena, &extent->releases, release));
    }
    return NULL;
}

static void add_subject(const struct gauge *gauge, const struct inquiry *inquiry,
                        struct tracker *tracker, const struct subject *subject,
                        struct extent *extents)
{
    ptrdiff_t number = subject - inquiry->service->subjects.items;
    size_t release = gauge->release_of_subject[number];
    for (const struct track *track; (track = tracker_next(tracker));) {
        const struct trend *trend = &inquiry->bugs.items[track->slot].trend;
        struct extent *extent = &extents[track->slot];
        if (subject->running)
            add_holdings(extent, track);
        if (trend->course != COURSE_GROWING)
            continue;
        add_gain(extent, track, subject, stretch_of(trend, subject), release);
        add_rivalry(extent, trend, track, subject, gauge->side_of_subject[number]);
    }
}

static double version_bytes_per_s(const struct extent *extent, size_t subject)
{
    const struct release *release = &extent->releases.items[extent->release_of_subject[subject]];
    return release->watched_s > 0 ? fmax(release->gained_bytes, 0) / release->watched_s : 0;
}

/// A process may be too young to show its rate. So it has its version's, scaled by how its node's
/// gain compares with what the versions that ran there explain. One event is added to both, which
/// leaves a node with little evidence near the mean.
double extent_process_bytes_per_s(const struct extent *extent, const struct service *service,
                                  size_t subject)
{
    const struct place_gain *gain = &extent->gains[service->subjects.items[subject].node];
    return version_bytes_per_s(extent, subject) *
           ((gain->is_bystander ? 0 : gain->bytes) + extent->event_bytes) /
           (gain->explained_bytes + extent->event_bytes);
}

static void find_rate(struct extent *extent, const struct service *service,
                      const struct trend *trend)
{
    if (trend->course != COURSE_GROWING)
        return;
    const struct subject *subjects = service->subjects.items;
    extent->event_bytes = fmax(trend->shape.event_samples, 1) * fmax(extent->gained_bytes, 1) /
                          fmax(extent->gained_samples, 1);
    for (size_t i = 0; i < service->subjects.count; i++)
        extent->gains[subjects[i].node].explained_bytes +=
            version_bytes_per_s(extent, i) * extent_watched_s(trend, spans_of(&subjects[i]));
    double bytes_per_s = 0, variance = 0;
    for (size_t i = 0; i < service->subjects.count; i++)
        if (subjects[i].running)
            bytes_per_s += extent_process_bytes_per_s(extent, service, i);
    if (bytes_per_s <= 0)
        return;
    // The versions that run may have been watched far less than those that showed the trend.
    for (size_t i = 0; i < extent->releases.count; i++) {
        const struct release *release = &extent->releases.items[i];
        if (release->watched_s > 0 && release->gained_bytes > 0)
            variance += pow((double)release->running / release->watched_s, 2) *
                        release->gained_bytes * extent->event_bytes;
    }
    extent->bytes_per_s = bytes_per_s;
    extent->rate_error = fmax(trend->rate_error, sqrt(variance) / bytes_per_s);
}

struct lh_error *extents_measure(struct inquiry *inquiry, struct extent **extents)
{
    struct lh_arena *arena = &inquiry->catalog.arena;
    const struct service *service = inquiry->service;
    size_t count = inquiry->bugs.count;
    struct extent *all = *extents = LH_NEW(arena, struct extent, count);
    LH_TRY_ALLOC(all);
    LH_AUTO(gauge_deinit) struct gauge gauge = {0};
    LH_TRY_ALLOC(gauge.places = LH_NEW(arena, struct place, service->node_count));
    LH_TRY(list_releases(&gauge, arena, service));
    LH_TRY(pick_sides(&gauge, arena, service));
    for (size_t i = 0; i < count; i++)
        LH_TRY(extent_init(arena, &gauge, service->node_count, &inquiry->bugs.items[i], &all[i]));
    LH_AUTO(tracker_deinit)
    struct tracker tracker = {
        .catalog = &inquiry->catalog, .slot_of_path = inquiry->bug_of_path, .slot_count = count};
    for (size_t i = 0; i < service->subjects.count; i++) {
        LH_TRY(tracker_follow(&tracker, &service->subjects.items[i]));
        add_subject(&gauge, inquiry, &tracker, &service->subjects.items[i], all);
    }
    for (size_t i = 0; i < count; i++)
        find_rate(&all[i], service, &inquiry->bugs.items[i].trend);
    return settle_rivals(&gauge, arena, all, count);
}
