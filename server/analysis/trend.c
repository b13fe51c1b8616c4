#include "server/analysis/trend.h"

#include <math.h>

enum { LEAST_DOUBLINGS = 2 };

#define HINT_P_VALUE 0.05
#define WANDERING_DEVIATIONS 2.5
#define LEAST_RISE_PER_FALL 1.5
#define TAIL_RATIO 0.8   // of the pace after an onset to that before it, under which it is no onset
#define FADING_RATIO 0.9 // of such a tail's later half to its earlier

/// The slices of the window from which a rise is looked for.
static const int onsets[] = {0, 8, 16, 24, 28};

double trend_wait_s(const struct peers *peers)
{
    if (peers->has_cohorts) {
        double width_s = (double)peers->subjects->last->cohort_seconds;
        return peers->cohort_count >= LEAST_COHORTS
                   ? 0
                   : fmax(LEAST_COHORTS * width_s - peers->age_s, width_s);
    }
    if (peers->interval_count == 0)
        return INFINITY;
    return fmax(LEAST_INTERVALS - peers->interval_count, 0) * peers->window_s /
           peers->interval_count;
}

double trend_gain(const struct profile *profile, const struct peers *peers)
{
    return peers->has_cohorts ? profile->born.by_age.at[CURVE_SLICES] : profile->rises;
}

static struct trend trend_of_shape(struct shape shape, const struct peers *peers)
{
    struct trend trend = {.shape = shape, .wait_s = trend_wait_s(peers)};
    int least_events = shape.form == SHAPE_EVEN ? SHAPE_EVENTS_TO_HINT : SHAPE_EVENTS_TO_PROVE;
    if (shape.form == SHAPE_LOPSIDED || shape.events < least_events || shape.p_value > HINT_P_VALUE)
        return trend;
    trend.course = COURSE_GROWING;
    if (shape.form == SHAPE_UNEVEN)
        trend.doubt = shape.slowing ? DOUBT_SLOWING : DOUBT_UNEVEN;
    else if (trend.wait_s > 0)
        trend.doubt = DOUBT_EARLY;
    else if (peers->lossy)
        trend.doubt = DOUBT_LOSSY;
    else if (shape.events < SHAPE_EVENTS_TO_PROVE)
        trend.doubt = DOUBT_THIN;
    return trend;
}

/// In a full cache old blocks die as fast as others grow old. In a leak they do not die.
static bool turns_over(const struct profile *profile, const struct profiles *profiles,
                       double gain_per_life)
{
    return profile->settled_deaths > fmax(1.5, gain_per_life * profiles->deaths_span / 3);
}

/// A series without its ups and downs: midway between the most that it has been and the least
/// that it will be. It never falls.
struct lasting {
    struct curve rise;
    double deepest_fall;
};

static struct lasting lasting_part(const struct curve *series)
{
    struct lasting lasting = {0};
    float least_to_come = INFINITY, most_so_far = -INFINITY;
    for (int early = 0, late = CURVE_SLICES; late >= 0; early++, late--) {
        most_so_far = fmaxf(most_so_far, series->at[early]);
        least_to_come = fminf(least_to_come, series->at[late]);
        lasting.rise.at[early] += most_so_far / 2;
        lasting.rise.at[late] += least_to_come / 2;
        lasting.deepest_fall = fmax(lasting.deepest_fall, most_so_far - series->at[early]);
    }
    return lasting;
}

/// Load raises a series with ever new blocks. A leak's rise is made of the blocks that stay.
static bool rise_was_kept(const struct profile *profile, const struct curve *rise, int from,
                          double event_samples)
{
    int middle = (from + CURVE_SLICES) / 2;
    return profile->kept.at[middle] - profile->kept.at[from] >=
               (rise->at[middle] - rise->at[from]) / 2 &&
           shape_of(&profile->kept, from, event_samples, 0).form == SHAPE_EVEN;
}

/// Such blocks are always young, as a realloc is a new birth.
static bool is_resizing(const struct profile *profile)
{
    return profile->swelling > profile->rises / 2;
}

/// Where sampled blocks come and go, their number wanders even if the true one is level: as a
/// random walk with such drops would, but no further than two fresh draws of them all would differ.
static bool outruns_wandering(const struct profile *profile, const struct curve *rise, int from)
{
    int middle = (from + CURVE_SLICES) / 2;
    double variance =
        fmin(profile->drop_squares * (CURVE_SLICES - from) / CURVE_SLICES, 2 * profile->held);
    return fminf(rise->at[middle] - rise->at[from], rise->at[CURVE_SLICES] - rise->at[middle]) >=
           WANDERING_DEVIATIONS * sqrt(variance);
}

/// Any short piece of a smooth curve looks even, the end of a cache's filling too. But there the
/// pace was higher before, and still falls. Under a warm-up that has ended, a leak's pace holds.
static bool is_fading_tail(const struct curve *rise, int from)
{
    const float *at = rise->at;
    int slices = CURVE_SLICES - from, earlier = LH_MIN(slices, from), middle = from + slices / 2;
    return (at[CURVE_SLICES] - at[from]) * (double)earlier <
               TAIL_RATIO * (at[from] - at[from - earlier]) * slices &&
           at[CURVE_SLICES] - at[middle] < FADING_RATIO * (at[middle] - at[from]);
}

/// Noise can hide the fading of a short tail, but not that of whole quarters.
static bool fades_by_quarters(const struct curve *rise)
{
    enum { QUARTER = CURVE_SLICES / 4 };
    const float *at = rise->at + QUARTER, *next = at + QUARTER, *last = next + QUARTER;
    return *last - *next < TAIL_RATIO * (*next - *at) &&
           last[QUARTER] - *last < TAIL_RATIO * (*last - *next);
}

static struct trend trend_since(const struct profile *profile, const struct profiles *profiles,
                                const struct lasting *lasting, double event_samples, int from)
{
    const struct peers *peers = profiles->peers;
    double rise = lasting->rise.at[CURVE_SLICES] - lasting->rise.at[from];
    double share = 1 - (double)from / CURVE_SLICES, span_s = share * peers->window_s;
    if (rise <= LEAST_RISE_PER_FALL * lasting->deepest_fall || share * peers->interval_count < 2)
        return (struct trend){0};
    if (peers->has_cohorts && !is_resizing(profile) &&
        (!rise_was_kept(profile, &lasting->rise, from, event_samples) ||
         turns_over(profile, profiles, rise * peers->age_s / span_s)))
        return (struct trend){0};
    if (!peers->has_cohorts && is_fading_tail(&lasting->rise, from))
        return (struct trend){0};

    struct shape shape = shape_of(&lasting->rise, from, event_samples, lasting->deepest_fall);
    // The growth may have begun anywhere in the first quarter.
    if (from)
        shape.steady_from = from + (CURVE_SLICES - from) / 4;
    size_t tries = LH_COUNT(onsets);
    shape.p_value *= (double)tries;
    struct trend trend = trend_of_shape(shape, peers);
    trend.from_series = true;
    trend.resizing = is_resizing(profile);
    trend.from = from;
    trend.rate_error = shape_rate_error(&shape, &profile->net.by_age);
    if (from && peers->exact && !peers->has_cohorts && fades_by_quarters(&lasting->rise))
        trend.doubt = DOUBT_SLOWING;
    if (trend.doubt == DOUBT_NONE && !outruns_wandering(profile, &lasting->rise, from))
        trend.doubt = DOUBT_THIN;
    // Cohorts that bear the rise out also show what happened between the snapshots.
    double intervals =
        peers->has_cohorts && !trend.resizing ? LEAST_INTERVALS / 2.0 : LEAST_INTERVALS;
    double needed_s = fmax(LEAST_SHARE_OF_LIFE * peers->age_s,
                           intervals * peers->window_s / peers->interval_count);
    if (trend.doubt < DOUBT_EARLY && span_s < needed_s * (1 - 1e-9)) {
        trend.doubt = DOUBT_BRIEF;
        trend.wait_s = (needed_s - span_s) / (1 - LEAST_SHARE_OF_LIFE);
    }
    return trend;
}

static bool is_firmer(const struct trend *a, const struct trend *b)
{
    return a->course == COURSE_GROWING && (b->course != COURSE_GROWING || a->doubt < b->doubt);
}

/// An array that doubles takes too few steps for any test, unless many processes have one.
static struct trend trend_of_doubling(const struct profile *profile, const struct lasting *lasting)
{
    const float *at = lasting->rise.at;
    double steps = profile->step_sizes * profile->step_sizes / profile->step_squares;
    double rise = at[CURVE_SLICES] - at[0], lately = at[CURVE_SLICES] - at[CURVE_SLICES / 2 - 2];
    if (!is_resizing(profile) || steps < LEAST_DOUBLINGS || lately < rise / 3 ||
        rise < profile->held / 4 || lasting->deepest_fall > rise / 10)
        return (struct trend){0};
    return (struct trend){
        .course = COURSE_GROWING,
        .doubt = DOUBT_THIN,
        .from_series = true,
        .resizing = true,
        .rate_error = 1 / sqrt(steps),
        .shape = {.events = steps, .p_value = 1, .steady_to = CURVE_SLICES, .event_samples = 1}};
}

static struct trend trend_of_series(const struct profile *profile, const struct profiles *profiles,
                                    const struct lasting *lasting)
{
    struct trend best = {0};
    if (profile->rises <= 4 * profile->falls)
        return best;
    // A block that grows is one sample however often it does, so a step may be less than one.
    double least_samples = fmin(1, profile->step_squares / profile->step_sizes);
    double event_samples = fmax(shape_burst_samples(&profile->net), least_samples);
    // A few snapshots by hand often begin with a warm-up, whose one great step is no measure of
    // the bursts after it.
    const struct peers *peers = profiles->peers;
    double late_samples = event_samples;
    if (peers->exact && !peers->has_cohorts && peers->count == 1)
        late_samples =
            fmin(late_samples, fmax(shape_rough_samples(&profile->late_roughness), least_samples));
    for (size_t i = 0; i < LH_COUNT(onsets); i++) {
        struct trend trend = trend_since(profile, profiles, lasting,
                                         onsets[i] ? late_samples : event_samples, onsets[i]);
        if (is_firmer(&trend, &best))
            best = trend;
    }
    return best.course == COURSE_GROWING ? best : trend_of_doubling(profile, lasting);
}

/// The most that steady growth could have left, given the poorest quarter's gain.
static double most_explained(double least_gain)
{
    return 4 * (least_gain + 2 * sqrt(least_gain) + 3);
}

/// Where nothing is freed, the steps of a series are births too, and a long one shows their bursts
/// in finer detail than the cohorts do.
static double birth_event_samples(const struct profile *profile, const struct peers *peers)
{
    double burst = shape_burst_samples(&profile->born);
    if (profile->drop_squares == 0 && peers->window_s >= peers->age_s / 2 &&
        peers->interval_count > peers->cohort_count && profile->net.roughness.pairs > 0)
        burst = fmin(burst, shape_burst_samples(&profile->net));
    return fmax(fmax(1, profile->clump_samples), burst);
}

struct trend trend_of(const struct profile *profile, const struct profiles *profiles)
{
    const struct peers *peers = profiles->peers;
    struct lasting lasting = lasting_part(&profile->net.by_age);
    struct trend trend = {0};
    bool bounded;
    if (peers->has_cohorts) {
        double event_samples = birth_event_samples(profile, peers);
        struct shape shape = shape_of(&profile->born.by_age, 0, event_samples, 0);
        bounded = turns_over(profile, profiles, 4 * shape.usual_gain);
        if (!bounded && peers->cohort_count > 4)
            trend = trend_of_shape(shape, peers);
        trend.rate_error = shape_rate_error(&shape, &profile->born.by_age);
        bounded |= profile->held > most_explained(shape.least_gain);
    } else {
        double least_gain = shape_of(&lasting.rise, 0, 1, 0).least_gain;
        bounded = profile->held * peers->window_s > most_explained(least_gain) * peers->age_s;
    }
    struct trend series = trend_of_series(profile, profiles, &lasting);
    // Cohorts see a whole life, and a series cannot overrule them when they see growth slow down.
    bool slowing = trend.course == COURSE_GROWING && trend.doubt == DOUBT_SLOWING;
    if (is_firmer(&series, &trend) && !slowing)
        trend = series;
    if (trend.course != COURSE_GROWING && bounded)
        trend.course = COURSE_BOUNDED;
    trend.own_burst_samples =
        trend.from_series ? shape_own_burst_samples(&profile->net)
                          : fmax(shape_own_burst_samples(&profile->born), profile->clump_samples);
    return trend;
}
