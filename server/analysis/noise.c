// A block of b bytes is sampled with the chance p = 1 - exp(-b / gap) and then weighs w = b / p.
// Blocks are sampled independently, so each sample adds w^2 (1 - p) = w (w - b) to the variance of
// a sum. Call w - b its excess: the gap for a small block, and 0 for one that is never missed.
// A sample that lives in two snapshots of one process adds nothing to their difference.
#include "server/analysis/noise.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "proto/rows.h"

/// Lists have thousands of stacks, so two deviations would let dozens through.
#define DEVIATIONS 3.0
/// The odds of a miss below which a block counts as always seen.
#define NEGLIGIBLE_ODDS 0.001
/// Each step squares the error, so after one this small nothing is left of it.
#define NEWTON_TOLERANCE 1e-6

enum { NEWTON_STEPS = 12, LEAST_STILL_SAMPLES = 4 };

/// A row's samples, by when they were born relative to the earlier of two snapshots.
struct split {
    struct lh_cohort inherited;
    struct lh_cohort cohorts[LH_MAX_COHORTS];
    struct lh_cohort undecided; // they may be from before it or after
};

static double excess_at(double block_bytes, double sample_bytes)
{
    if (sample_bytes <= 1)
        return 0;
    return block_bytes > 0 ? block_bytes / expm1(block_bytes / sample_bytes) : sample_bytes;
}

/// Solves w = b / p for b.
static double block_of_weight(double weight, double sample_bytes)
{
    if (weight <= sample_bytes)
        return 0;
    double block = weight, step = weight;
    for (int i = 0; i < NEWTON_STEPS && fabs(step) > NEWTON_TOLERANCE * weight; i++) {
        double missed = exp(-block / sample_bytes);
        step = (block - weight * (1 - missed)) / (1 - weight * missed / sample_bytes);
        block -= step;
    }
    return block;
}

/// Counts are rounded, which hides the excess of a few large blocks; there the gap tells it.
static double excess_of(const struct lh_row *row, double weight, double sample_bytes)
{
    double by_count = 0, by_gap = 0;
    if (row->live_count > row->samples)
        by_count = weight - (double)row->live_bytes / (double)row->live_count;
    if (!row->live_count && sample_bytes == 0)
        by_gap = weight;
    else if (sample_bytes > 1 && (!row->live_count || weight > sample_bytes * 9 / 8))
        by_gap = weight - block_of_weight(weight, sample_bytes);
    return fmax(by_count, by_gap);
}

/// Mappings and threads are all recorded.
static double gap_for(const struct lh_row *row, double sample_bytes)
{
    return row->kind == LH__KIND__MMAP || row->kind == LH__KIND__THREAD ? 1 : sample_bytes;
}

static bool gaps_differ(const struct noise_scale *scale)
{
    double before = scale->sample_bytes[SIDE_BEFORE], after = scale->sample_bytes[SIDE_AFTER];
    return before > 0 && after > 0 && before != after;
}

static void add_samples(struct noise *noise, const struct noise_scale *scale,
                        const struct noise_source *source, const struct lh_row *row,
                        struct lh_cohort part, double copies)
{
    if (part.bytes <= 0)
        return;
    double weight = (double)part.bytes / (double)LH_MAX(part.samples, 1);
    double excess = excess_of(row, weight, gap_for(row, (double)source->snapshot->sample_bytes));
    double block_bytes = weight - excess;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double there = side != source->side && gaps_differ(scale)
                           ? excess_at(block_bytes, gap_for(row, scale->sample_bytes[side]))
                           : excess;
        noise->variance[source->side][side] += copies * (double)part.bytes * there;
        if (there > NEGLIGIBLE_ODDS * block_bytes)
            noise->missable_bytes = fmax(noise->missable_bytes, block_bytes / scale->divisor[side]);
    }
}

static void take(struct lh_cohort *from, struct lh_cohort part)
{
    from->bytes = LH_MAX(from->bytes - part.bytes, 0);
    from->samples = LH_MAX(from->samples - part.samples, 0);
}

/// Merges each `folding` cohorts into one; 0 ignores them. Cohort `undecided` is set apart.
static struct split split_row(const struct lh_row *row, int64_t folding, int64_t undecided)
{
    struct split split = {.inherited = row->inherited,
                          .undecided = {row->live_bytes, row->samples}};
    take(&split.undecided, row->inherited);
    for (int64_t i = 0; folding && i < row->cohort_count; i++) {
        if (i / folding == undecided)
            continue;
        split.cohorts[i / folding].bytes += row->cohorts[i].bytes;
        split.cohorts[i / folding].samples += row->cohorts[i].samples;
        take(&split.undecided, row->cohorts[i]);
    }
    return split;
}

static void cancel(struct lh_cohort *earlier, struct lh_cohort *later, int64_t survivors)
{
    survivors = LH_MIN(survivors, LH_MIN(earlier->samples, later->samples));
    if (survivors <= 0)
        return;
    double share = (double)survivors / (double)earlier->samples;
    struct lh_cohort shared = {LH_MIN(llround(share * (double)earlier->bytes), later->bytes),
                               survivors};
    take(earlier, shared);
    take(later, shared);
}

struct moment {
    const struct lh_snapshot *snapshot;
    const struct lh_row *row;
    struct split *unshared;
};

/// A cohort that had closed by the earlier snapshot can only lose samples, so what it still has is
/// shared. Of the other samples, all but those freed meanwhile are; with no count of frees, none.
static void find_unshared(struct moment earlier, struct moment later, bool counts_frees)
{
    int64_t narrow_s = earlier.snapshot->cohort_seconds, wide_s = later.snapshot->cohort_seconds;
    bool has_cohorts = narrow_s > 0 && wide_s > 0 && wide_s % narrow_s == 0;
    int64_t open = has_cohorts ? earlier.snapshot->age_ms / LH_SECOND_MS / wide_s : 0;
    struct split *before = earlier.unshared, *after = later.unshared;
    *before = split_row(earlier.row, has_cohorts ? wide_s / narrow_s : 0, open);
    *after = split_row(later.row, has_cohorts, open);
    cancel(&before->inherited, &after->inherited, INT64_MAX);
    int64_t frees = later.row->freed_samples - earlier.row->freed_samples;
    for (int64_t i = 0; i < LH_MIN(open, LH_MAX_COHORTS); i++) {
        cancel(&before->cohorts[i], &after->cohorts[i], INT64_MAX);
        frees -= before->cohorts[i].samples;
    }
    if (counts_frees && frees >= 0)
        cancel(&before->undecided, &after->undecided, before->undecided.samples - frees);
}

static int by_row_key(const void *a, const void *b)
{
    return lh_row_compare(a, b);
}

/// With few samples, chance alone would often give the same figures twice.
static bool stands_still(const struct lh_row *row, const struct lh_row *match)
{
    return row->samples >= LEAST_STILL_SAMPLES && row->samples == match->samples &&
           row->live_bytes == match->live_bytes;
}

static struct split unshared_of(const struct noise_source *source, const struct lh_row *row)
{
    const struct lh_snapshot *twin = source->twin;
    const struct lh_row *match =
        twin && twin->row_count ? bsearch(row, twin->rows, twin->row_count, sizeof *row, by_row_key)
                                : NULL;
    if (!match)
        return split_row(row, 1, -1);
    if (!source->counts_frees && !source->snapshot->cohort_seconds && !twin->cohort_seconds)
        return stands_still(row, match) ? (struct split){0} : split_row(row, 1, -1);
    struct split own = {0}, other;
    struct moment here = {source->snapshot, row, &own}, there = {twin, match, &other};
    if (source->snapshot->age_ms < twin->age_ms)
        find_unshared(here, there, source->counts_frees);
    else if (source->snapshot->age_ms > twin->age_ms)
        find_unshared(there, here, source->counts_frees);
    else if (row->live_bytes != match->live_bytes) // from files that give no ages
        own = split_row(row, 1, -1);
    return own;
}

void noise_add_row(struct noise *noise, const struct noise_scale *scale,
                   const struct noise_source *source, const struct lh_row *row)
{
    if (row->live_bytes && !row->samples &&
        gap_for(row, (double)source->snapshot->sample_bytes) != 1) {
        noise->is_unknown = true;
        return;
    }
    struct split unshared = unshared_of(source, row);
    add_samples(noise, scale, source, row, unshared.inherited, source->kin);
    add_samples(noise, scale, source, row, unshared.undecided, 1);
    for (size_t i = 0; i < LH_MAX_COHORTS; i++)
        if (unshared.cohorts[i].bytes)
            add_samples(noise, scale, source, row, unshared.cohorts[i], 1);
}

void noise_add(struct noise *sum, const struct noise *part)
{
    for (enum side s = 0; s < SIDE_COUNT; s++)
        for (enum side t = 0; t < SIDE_COUNT; t++)
            sum->variance[s][t] += part->variance[s][t];
    sum->missable_bytes = fmax(sum->missable_bytes, part->missable_bytes);
    sum->is_unknown |= part->is_unknown;
}

/// A coarse side that saw nothing has no variance to show, yet may have missed much. So the
/// variance is also worked out as if nothing had changed, mostly from the finer side's blocks.
double noise_margin_bytes(const struct noise *noise, const struct noise_scale *scale)
{
    double grain[SIDE_COUNT], observed = 0, if_unchanged = 0;
    for (enum side s = 0; s < SIDE_COUNT; s++)
        grain[s] = (gaps_differ(scale) ? scale->sample_bytes[s] : 1) / scale->divisor[s];
    for (enum side s = 0; s < SIDE_COUNT; s++) {
        double trust = 1 - grain[s] / (grain[SIDE_BEFORE] + grain[SIDE_AFTER]);
        observed += noise->variance[s][s] / (scale->divisor[s] * scale->divisor[s]);
        for (enum side t = 0; t < SIDE_COUNT; t++)
            if_unchanged += trust * noise->variance[s][t] / (scale->divisor[s] * scale->divisor[t]);
    }
    // A block that is nearly always seen has little variance, but is missed whole.
    return DEVIATIONS * sqrt(fmax(observed, if_unchanged)) + noise->missable_bytes;
}

bool noise_counts_frees(const struct lh_snapshot *snapshot)
{
    LH_EACH_ROW (at, snapshot)
        if (at.row.freed_samples)
            return true;
    return false;
}

bool noise_shows_survivors(const struct lh_snapshot *snapshot, bool counts_frees)
{
    return snapshot->cohort_seconds || counts_frees || noise_counts_frees(snapshot);
}
