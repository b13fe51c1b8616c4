#include "server/analysis/show/trace.h"

#include <math.h>

/// Of the processes' uptime. With less, the snapshots show only the tip of the growth.
#define LEAST_WATCHED_SHARE 0.25

/// A silence that is this many times as long as those around it is left blank.
#define GAP_RATIO 3

static double snapshot_unix_s(const struct lh_snapshot *snapshot)
{
    return (double)snapshot->time_unix_ms / 1000;
}

double subject_started_unix_s(const struct subject *subject)
{
    int64_t started_unix_ms = subject->process->started_unix_ms;
    return started_unix_ms ? (double)started_unix_ms / 1000 : subject_unix_s(subject, 0);
}

static Lh__Timeline__Basis basis_of(const struct lead *lead)
{
    const struct service *service = lead->inquiry->service;
    double uptime_s = 0, watched_s = 0;
    size_t dated = 0;
    for (size_t i = 0; i < service->subjects.count; i++) {
        const struct subject *subject = &service->subjects.items[i];
        uptime_s += subject->age_s;
        watched_s += subject->age_s - subject->first_age_s;
        dated += subject->cohort_count > 0;
    }
    // The births of a cache's blocks, or of an array that is reallocated, would pass for a rise.
    bool shows_in_births =
        lead->finding->verdict != LH__VERDICT__LEVEL && !lead->bug->trend.from_series;
    return shows_in_births && 2 * dated > service->subjects.count &&
                   watched_s < LEAST_WATCHED_SHARE * uptime_s
               ? LH__TIMELINE__BASIS__BIRTHS
               : LH__TIMELINE__BASIS__SNAPSHOTS;
}

static bool is_by_births(const struct axis *axis, const struct subject *subject)
{
    return axis->basis == LH__TIMELINE__BASIS__BIRTHS && subject->cohort_count;
}

struct axis axis_of(const struct lead *lead)
{
    const struct service *service = lead->inquiry->service;
    struct axis axis = {.basis = basis_of(lead), .since_unix_s = INFINITY};
    bool has_course = false;
    for (size_t i = 0; i < service->subjects.count; i++) {
        const struct subject *subject = &service->subjects.items[i];
        has_course |= is_by_births(&axis, subject) || subject->snapshot_count > 1;
        double first_unix_s = is_by_births(&axis, subject) ? subject_unix_s(subject, 0)
                                                           : snapshot_unix_s(subject->snapshots[0]);
        axis.since_unix_s = fmin(axis.since_unix_s, fmax(0, first_unix_s));
        axis.until_unix_s = fmax(axis.until_unix_s, snapshot_unix_s(subject->last));
    }
    axis.since_unix_s = has_course ? fmin(axis.since_unix_s, axis.until_unix_s) : axis.until_unix_s;
    axis.steps = axis.since_unix_s < axis.until_unix_s ? AXIS_STEPS : 1;
    return axis;
}

static double step_s(const struct axis *axis)
{
    return (axis->until_unix_s - axis->since_unix_s) / (AXIS_STEPS - 1);
}

double axis_unix_s(const struct axis *axis, size_t step)
{
    return axis->since_unix_s + step_s(axis) * (double)step;
}

/// A process's own points, in the order of time.
struct course_points {
    double unix_s[LH_MAX(SUBJECT_MAX_SNAPSHOTS, LH_MAX_COHORTS + 1)];
    double bytes[LH_MAX(SUBJECT_MAX_SNAPSHOTS, LH_MAX_COHORTS + 1)];
    size_t count;
};

static double live_bytes_in(const struct lead *lead, const struct lh_snapshot *snapshot)
{
    double bytes = 0;
    LH_EACH_ROW (at, snapshot)
        if (lead_path_of_row(lead, &at.row))
            bytes += (double)at.row.live_bytes;
    return bytes;
}

/// Times are counted back from the last snapshot by age, which no step of the clock disturbs.
static void follow_snapshots(const struct lead *lead, const struct subject *subject,
                             struct course_points *points)
{
    points->count = subject->snapshot_count;
    for (size_t i = 0; i < points->count; i++) {
        points->unix_s[i] = subject_unix_s(subject, snapshot_age_s(subject->snapshots[i]));
        points->bytes[i] = live_bytes_in(lead, subject->snapshots[i]);
    }
}

static void follow_births(const struct lead *lead, const struct subject *subject,
                          struct course_points *points)
{
    points->count = subject->cohort_count + 1;
    LH_EACH_ROW (at, subject->last) {
        if (!lead_path_of_row(lead, &at.row))
            continue;
        struct lh_cohort cohorts[LH_MAX_COHORTS];
        struct lh_row row = lh_cursor_whole_row(&at, cohorts);
        points->bytes[0] += (double)row.inherited.bytes;
        for (size_t j = 0; j < row.cohort_count; j++)
            points->bytes[LH_MIN(j + 1, subject->cohort_count)] += (double)cohorts[j].bytes;
    }
    points->unix_s[0] = subject_unix_s(subject, 0);
    for (size_t i = 1; i < points->count; i++) {
        double age_s =
            i + 1 < points->count ? subject_cohort_end_s(subject, i - 1) : subject->age_s;
        points->unix_s[i] = subject_unix_s(subject, age_s);
        points->bytes[i] += points->bytes[i - 1];
    }
}

/// Between points `next - 1` and `next`.
static double bytes_between(const struct course_points *points, size_t next, double unix_s,
                            double blank_after_s)
{
    const double *at = &points->unix_s[next], *bytes = &points->bytes[next];
    double silence_s = at[0] - at[-1];
    double around_s =
        fmax(next > 1 ? at[-1] - at[-2] : 0, next + 1 < points->count ? at[1] - at[0] : 0);
    if (next > 1 && next + 1 < points->count && silence_s > GAP_RATIO * around_s &&
        fmin(unix_s - at[-1], at[0] - unix_s) > blank_after_s)
        return NAN;
    return bytes[-1] + (bytes[0] - bytes[-1]) * (unix_s - at[-1]) / silence_s;
}

struct trace trace_of(const struct lead *lead, const struct subject *subject,
                      const struct axis *axis)
{
    struct course_points points = {0};
    (is_by_births(axis, subject) ? follow_births : follow_snapshots)(lead, subject, &points);
    size_t last = points.count - 1;
    struct trace trace = {.live_bytes = live_bytes_in(lead, subject->last)};
    // Snapshots are not taken in step. Were a process that is known to be there left out for that,
    // its node would seem to dip. One that has ended must not be counted beside its successor.
    double interval_s = last ? (points.unix_s[last] - points.unix_s[0]) / (double)last : 0;
    double slack_s = fmax(step_s(axis) / 2, interval_s) + 1e-3;
    double from_unix_s = fmax(points.unix_s[0] - slack_s,
                              fmin(subject_started_unix_s(subject), points.unix_s[0]) - 1e-3);
    double to_unix_s = subject->running && last ? INFINITY
                       : subject->running       ? points.unix_s[last] + slack_s
                                                : points.unix_s[last] + 1e-3;
    for (size_t step = 0, next = 0; step < axis->steps; step++) {
        double unix_s = axis_unix_s(axis, step);
        while (next <= last && points.unix_s[next] <= unix_s)
            next++;
        if (unix_s < from_unix_s || unix_s > to_unix_s)
            trace.bytes[step] = NAN;
        else if (!next || next > last)
            trace.bytes[step] = points.bytes[next ? last : 0];
        else
            trace.bytes[step] = bytes_between(&points, next, unix_s, step_s(axis) / 2);
    }
    return trace;
}
