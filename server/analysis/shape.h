// The one statistical test: is a rising curve's gain spread evenly over time, as a leak's is, or
// does it lie at one end, as a warm-up's or a cache's does? See docs/verdicts.md.
#pragma once

#include "server/analysis/profile.h"

/// Fewer independent events than these prove nothing, and hint at nothing.
enum { SHAPE_EVENTS_TO_PROVE = 12, SHAPE_EVENTS_TO_HINT = 6 };

enum shape_form {
    SHAPE_LOPSIDED, // next to nothing was gained at one end
    SHAPE_UNEVEN,   // both ends gained, but some part clearly less than the rest
    SHAPE_EVEN,
};

struct shape {
    enum shape_form form;
    bool slowing;   // the part that gained least is the last
    double events;  // the independent events behind the gain
    double p_value; // of so even a spread, if one half really gains a ninth of what the other does
    double least_gain, usual_gain; // of a quarter, in samples
    /// The slices from which to take a rate: without a warm-up or the blocks in use.
    int steady_from, steady_to;
    double event_samples; // as given
};

/// Judges the slices from `from` on, a multiple of four. The curve never falls. `event_samples`
/// arrive at once, and noise may have hidden `slack_samples` of any part's gain.
struct shape shape_of(const struct curve *curve, int from, double event_samples,
                      double slack_samples);

/// The standard error of the gain over a shape's steady slices, as a share of that gain.
double shape_rate_error(const struct shape *shape, const struct curve *curve);

/// The chance of `count` or more of `total` events, if each has `share` of being counted.
double shape_chance_of_at_least(double count, double total, double share);

/// How many samples arrive at once, in one process or across the fleet, beyond what Poisson
/// noise explains. It may be less than one, or negative.
double shape_burst_samples(const struct growth *growth);

/// The same within one process.
double shape_own_burst_samples(const struct growth *growth);

/// The same by any intervals' roughness.
double shape_rough_samples(const struct roughness *roughness);

/// The largest p-value that is a discovery by Benjamini and Hochberg's rule, or -1, if these are
/// the smallest of `test_count` p-values. Sorts them.
double shape_discovery_cutoff(double *p_values, size_t count, size_t test_count);
