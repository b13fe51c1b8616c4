#include "server/analysis/profile.h"

#include <math.h>

#include "base/pair.h"

/// Where the points of a curve fall among a subject's cohorts or snapshots.
struct resampling {
    uint8_t interval[CURVE_SLICES + 1];
    double fraction[CURVE_SLICES + 1];
};

struct span {
    double from_s, to_s;
};

/// The slices of a curve that each cohort overlaps. A row has few cohorts, so this is far quicker
/// than resampling all of them.
struct overlaps {
    uint8_t first[LH_MAX_COHORTS + 1]; // of each cohort's in the lists below
    uint8_t slice[LH_MAX_COHORTS + CURVE_SLICES];
    double share[LH_MAX_COHORTS + CURVE_SLICES];
};

/// How one subject adds to each curve of a profile.
struct axes {
    struct overlaps born_by_age, born_by_wall, kept;
    struct resampling net_by_age, net_by_wall;
};

/// A profile in the making, with each slice's own gain for the curves that cohorts make.
struct draft {
    struct profile profile;
    double born_by_age[CURVE_SLICES], born_by_wall[CURVE_SLICES], kept[CURVE_SLICES];
};

/// `edges_s` are the ages of the `count` known points, at least two. Only `used` counts.
static void plan(struct resampling *resampling, const double *edges_s, size_t count,
                 struct span curve, struct span used)
{
    size_t interval = 0;
    for (int i = 0; i <= CURVE_SLICES; i++) {
        double age_s = curve.from_s + (curve.to_s - curve.from_s) * i / CURVE_SLICES;
        age_s = fmin(fmax(age_s, used.from_s), used.to_s);
        while (interval + 2 < count && edges_s[interval + 1] < age_s)
            interval++;
        double width_s = edges_s[interval + 1] - edges_s[interval];
        resampling->interval[i] = (uint8_t)interval;
        resampling->fraction[i] =
            width_s > 0 ? fmin(fmax((age_s - edges_s[interval]) / width_s, 0), 1) : 1;
    }
}

static double share_before(const struct resampling *resampling, int point, uint8_t cohort)
{
    uint8_t interval = resampling->interval[point];
    return cohort == interval ? resampling->fraction[point] : cohort < interval;
}

static void plan_overlaps(struct overlaps *overlaps, const double *edges_s, size_t count,
                          struct span curve, struct span used)
{
    struct resampling points;
    plan(&points, edges_s, count, curve, used);
    uint8_t listed = 0, begun = 0;
    for (int i = 0; i < CURVE_SLICES; i++)
        for (uint8_t cohort = points.interval[i]; cohort <= points.interval[i + 1]; cohort++) {
            while (begun <= cohort)
                overlaps->first[begun++] = listed;
            overlaps->slice[listed] = (uint8_t)i;
            overlaps->share[listed] =
                share_before(&points, i + 1, cohort) - share_before(&points, i, cohort);
            listed += overlaps->share[listed] != 0;
        }
    while (begun <= LH_MAX_COHORTS)
        overlaps->first[begun++] = listed;
}

static void spread(double *slices, const struct overlaps *overlaps, int cohort, double amount)
{
    for (size_t i = overlaps->first[cohort]; i < overlaps->first[cohort + 1]; i++)
        slices[overlaps->slice[i]] += amount * overlaps->share[i];
}

static void run_up(struct curve *curve, const double *slices)
{
    double total = 0;
    for (int i = 0; i < CURVE_SLICES; i++)
        curve->at[i + 1] = (float)(total += slices[i]);
}

static double resample(const struct resampling *resampling, const double *totals, int point)
{
    const double *pair = &totals[resampling->interval[point]];
    return pair[0] + (pair[1] - pair[0]) * resampling->fraction[point];
}

static void add_resampled(struct curve *curve, const struct resampling *resampling,
                          const double *totals)
{
    double base = resample(resampling, totals, 0);
    for (int i = 1; i <= CURVE_SLICES; i++)
        curve->at[i] += (float)(resample(resampling, totals, i) - base);
}

/// Start-up and the blocks in use lie outside this span, and would pass for bursts.
static struct span middle_of_life(const struct subject *subject)
{
    return (struct span){subject->age_s / 4, subject->age_s * 3 / 4};
}

static struct span window_of(const struct subject *subject)
{
    return (struct span){subject->first_age_s, subject->age_s};
}

struct watch {
    struct span wall;
    size_t subject;
};

static int by_beginning(const void *left, const void *right)
{
    const struct watch *a = left, *b = right;
    return LH_COMPARE(a->wall.from_s, b->wall.from_s);
}

/// The wall time of all the subjects' spans, as each one's ages. Time that none covers is cut out,
/// or a day's silence would squeeze an hour's even growth into one slice, as if it were a burst.
static struct lh_error *lay_out_wall(struct lh_arena *arena, const struct peers *peers,
                                     struct span (*span_of)(const struct subject *),
                                     const struct span **walls)
{
    struct watch *watches = LH_NEW(arena, struct watch, peers->count);
    struct span *ages = LH_NEW(arena, struct span, peers->count);
    LH_TRY_ALLOC(watches && ages);
    for (size_t i = 0; i < peers->count; i++) {
        const struct subject *subject = &peers->subjects[i];
        struct span span = span_of(subject);
        watches[i] = (struct watch){
            {subject_unix_s(subject, span.from_s), subject_unix_s(subject, span.to_s)}, i};
    }
    lh_sort(watches, peers->count, sizeof *watches, by_beginning);
    double first_s = watches->wall.from_s, last_s = first_s, silent_s = 0;
    for (const struct watch *watch = watches; watch < watches + peers->count; watch++) {
        silent_s += fmax(watch->wall.from_s - last_s, 0);
        last_s = fmax(last_s, watch->wall.to_s);
        ages[watch->subject].from_s =
            first_s + silent_s - subject_unix_s(&peers->subjects[watch->subject], 0);
    }
    for (size_t i = 0; i < peers->count; i++)
        ages[i].to_s = ages[i].from_s + (last_s - first_s - silent_s);
    *walls = ages;
    return NULL;
}

static void plan_axes(struct axes *axes, const struct subject *subject, struct span born_wall,
                      struct span net_wall)
{
    double edges_s[SUBJECT_MAX_SNAPSHOTS] = {0};
    struct span window = window_of(subject);
    if (subject->cohort_count) {
        size_t count = subject->cohort_count + 1;
        for (size_t i = 1; i < count; i++)
            edges_s[i] = subject_cohort_end_s(subject, i - 1);
        struct span life = {edges_s[1], subject->age_s};
        plan_overlaps(&axes->born_by_age, edges_s, count, life, life);
        plan_overlaps(&axes->born_by_wall, edges_s, count, born_wall, middle_of_life(subject));
        plan_overlaps(&axes->kept, edges_s, count, window, window);
    }
    if (subject->snapshot_count > 1) {
        for (size_t i = 0; i < subject->snapshot_count; i++)
            edges_s[i] = snapshot_age_s(subject->snapshots[i]);
        plan(&axes->net_by_age, edges_s, subject->snapshot_count, window, window);
        plan(&axes->net_by_wall, edges_s, subject->snapshot_count, net_wall, window);
    }
}

inline void roughness_add(struct roughness *roughness, double earlier, double later)
{
    double sum = fabs(earlier) + fabs(later);
    roughness->squared_differences += (later - earlier) * (later - earlier);
    roughness->sums += sum;
    roughness->pairs += sum > 0;
}

static uint64_t bits_below(size_t count)
{
    return (UINT64_C(1) << count) - 1;
}

static void add_cohorts(struct draft *draft, const struct track *track,
                        const struct tracker *tracker, const struct subject *subject,
                        const struct axes *axes)
{
    struct profile *profile = &draft->profile;
    if (tracker->checkpoint) {
        double settled = 0;
        for (uint64_t set = track->born_set & bits_below(tracker->settled_cohorts); set;
             set &= set - 1)
            settled += track->born_samples[__builtin_ctzll(set)];
        profile->settled_deaths += track->settled_samples - settled;
    }
    if (track->born_set <= 1)
        return;
    for (uint32_t set = track->born_set; set; set &= set - 1) {
        int cohort = __builtin_ctz(set);
        double samples = track->born_samples[cohort], bytes = track->born_bytes[cohort];
        profile->gained_bytes += cohort ? bytes : 0;
        spread(draft->born_by_age, &axes->born_by_age, cohort, samples);
        spread(draft->born_by_wall, &axes->born_by_wall, cohort, samples);
        if (subject->snapshot_count > 1)
            spread(draft->kept, &axes->kept, cohort, bytes / track->bytes_per_sample);
    }
    // Even growth has to reach the middle quarters, so every cohort that touches them is compared.
    size_t count = subject->cohort_count;
    uint64_t pairs = (track->born_set | track->born_set >> 1) & ~bits_below(LH_MAX(count / 4, 1)) &
                     bits_below(LH_MIN((3 * count + 1) / 4, count - 1));
    for (; pairs; pairs &= pairs - 1) {
        const double *pair = &track->born_samples[__builtin_ctzll(pairs)];
        roughness_add(&profile->born.roughness, pair[0], pair[1]);
    }
}

/// Gives the sum of the steps' sizes.
static double add_steps(struct profile *profile, const double *held, size_t count, double *change)
{
    double moved = 0, previous_step = 0;
    for (size_t i = 1; i < count; i++) {
        double step = held[i] - held[i - 1];
        if (i > 1)
            roughness_add(&profile->net.roughness, previous_step, step);
        if (i > 1 && 4 * (i - 2) >= count - 1)
            roughness_add(&profile->late_roughness, previous_step, step);
        profile->step_squares += step * step;
        profile->drop_squares += LH_MIN(step, 0) * LH_MIN(step, 0);
        moved += fabs(step);
        *change += previous_step = step;
    }
    return moved;
}

static void add_series(struct profile *profile, const struct track *track,
                       const struct subject *subject, const struct axes *axes)
{
    double held[SUBJECT_MAX_SNAPSHOTS], per_byte = 1 / track->bytes_per_sample;
    size_t count = subject->snapshot_count;
    double total = 0, change = 0, peak_bytes = profile->peak_bytes;
    bool has_moved = false;
    for (size_t i = 0; i < count; i++) {
        total += held[i] = track->held_bytes[i] * per_byte;
        peak_bytes = LH_MAX(peak_bytes, track->held_bytes[i]);
        has_moved |= held[i] != held[0];
    }
    profile->peak_bytes = peak_bytes;
    profile->held += track->samples;
    profile->mean_held += total / (double)count;
    if (count < 2 || !has_moved)
        return;
    profile->step_sizes += add_steps(profile, held, count, &change);
    profile->rises += fmax(change, 0);
    profile->falls += fmax(-change, 0);
    profile->swelling += track->samples * (1 - track->first_bytes_per_sample * per_byte);
    if (!subject->cohort_count)
        profile->gained_bytes += fmax(change, 0) * track->bytes_per_sample;
    add_resampled(&profile->net.by_age, &axes->net_by_age, held);
    add_resampled(&profile->net.by_wall, &axes->net_by_wall, held);
}

static struct profile *finish(struct draft *draft)
{
    run_up(&draft->profile.born.by_age, draft->born_by_age);
    run_up(&draft->profile.born.by_wall, draft->born_by_wall);
    run_up(&draft->profile.kept, draft->kept);
    return &draft->profile;
}

/// What nearly every track adds to: the sums, and the latest slice.
static void prefetch_draft(const struct draft *draft)
{
    if (!draft)
        return;
    __builtin_prefetch(&draft->profile.settled_deaths);
    __builtin_prefetch(&draft->profile.gained_bytes);
    __builtin_prefetch(&draft->born_by_age[CURVE_SLICES - 1]);
}

/// One thread's part of the paths.
struct share {
    const struct catalog *catalog;
    const struct peers *peers;
    const struct span *born_walls, *net_walls; // by subject
    size_t *slot_of_path;                      // TRACK_NONE for the other's; NULL if it has none
    struct draft **drafts;
    struct lh_arena arena;
    double deaths_span;
};

static struct lh_error *gather_share(void *argument)
{
    struct share *share = argument;
    const struct peers *peers = share->peers;
    LH_AUTO(tracker_deinit)
    struct tracker tracker = {.catalog = share->catalog,
                              .slot_of_path = share->slot_of_path,
                              .slot_count = share->catalog->paths.count};
    for (size_t i = 0; share->slot_of_path && i < peers->count; i++) {
        const struct subject *subject = &peers->subjects[i];
        LH_TRY(tracker_follow(&tracker, subject));
        if (tracker.checkpoint && subject->age_s > 0)
            share->deaths_span +=
                (1 - snapshot_age_s(tracker.checkpoint) / subject->age_s) / (double)peers->count;
        struct axes axes = {0};
        plan_axes(&axes, subject, share->born_walls[i], share->net_walls[i]);
        for (const struct track *track; (track = tracker_next(&tracker));) {
            prefetch_draft(share->drafts[tracker_slot_ahead(&tracker)]);
            struct draft **draft = &share->drafts[track->slot];
            if (!*draft)
                LH_TRY_ALLOC(*draft = LH_NEW(&share->arena, struct draft, 1));
            if (subject->cohort_count)
                add_cohorts(*draft, track, &tracker, subject, &axes);
            add_series(&(*draft)->profile, track, subject, &axes);
        }
    }
    return NULL;
}

/// Rows are in order of stack, so by an id's first bit each thread reads its own half of them.
static struct lh_error *deal_paths(struct lh_arena *arena, struct share *shares, size_t share_count)
{
    const struct catalog *catalog = shares->catalog;
    for (size_t i = 0; i < share_count; i++) {
        LH_TRY_ALLOC(shares[i].slot_of_path = LH_NEW(arena, size_t, catalog->paths.count));
        for (size_t path = 0; path < catalog->paths.count; path++)
            shares[i].slot_of_path[path] =
                (catalog->paths.items[path].id >> 63) % share_count == i ? path : TRACK_NONE;
    }
    return NULL;
}

struct lh_error *profiles_gather(struct lh_arena *arena, const struct catalog *catalog,
                                 const struct peers *peers, bool uses_two_threads,
                                 struct profiles *profiles)
{
    *profiles = (struct profiles){.peers = peers};
    LH_TRY_ALLOC(profiles->of_path = LH_NEW(arena, struct profile *, catalog->paths.count));
    struct draft **drafts = LH_NEW(arena, struct draft *, catalog->paths.count);
    LH_TRY_ALLOC(drafts);
    struct share share = {.catalog = catalog, .peers = peers, .drafts = drafts};
    LH_TRY(lay_out_wall(arena, peers, middle_of_life, &share.born_walls));
    LH_TRY(lay_out_wall(arena, peers, window_of, &share.net_walls));
    struct share shares[2] = {share, share};
    LH_TRY(deal_paths(arena, shares, uses_two_threads ? 2 : 1));
    struct lh_error *err = lh_run_pair(gather_share, &shares[0], &shares[1], uses_two_threads);
    for (size_t i = 0; i < LH_COUNT(shares); i++)
        lh_arena_absorb(arena, &shares[i].arena);
    LH_TRY(err);
    profiles->deaths_span = shares->deaths_span;
    for (size_t i = 0; i < catalog->paths.count; i++)
        profiles->of_path[i] = drafts[i] ? finish(drafts[i]) : NULL;
    return NULL;
}

static void add_curve(struct curve *sum, const struct curve *part)
{
    for (int i = 0; i <= CURVE_SLICES; i++)
        sum->at[i] += part->at[i];
}

static void add_roughness(struct roughness *sum, const struct roughness *part)
{
    sum->squared_differences += part->squared_differences;
    sum->sums += part->sums;
    sum->pairs += part->pairs;
}

static void add_growth(struct growth *sum, const struct growth *part)
{
    add_curve(&sum->by_age, &part->by_age);
    add_curve(&sum->by_wall, &part->by_wall);
    add_roughness(&sum->roughness, &part->roughness);
}

void profile_add(struct profile *sum, const struct profile *part)
{
    add_growth(&sum->born, &part->born);
    add_growth(&sum->net, &part->net);
    add_curve(&sum->kept, &part->kept);
    add_roughness(&sum->late_roughness, &part->late_roughness);
    sum->step_squares += part->step_squares;
    sum->step_sizes += part->step_sizes;
    sum->drop_squares += part->drop_squares;
    sum->rises += part->rises;
    sum->falls += part->falls;
    sum->swelling += part->swelling;
    sum->settled_deaths += part->settled_deaths;
    sum->held += part->held;
    sum->mean_held += part->mean_held;
    sum->peak_bytes = fmax(sum->peak_bytes, part->peak_bytes);
    sum->gained_bytes += part->gained_bytes;
}
