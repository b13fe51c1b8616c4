#include "server/analysis/show/blocks.h"

#include "proto/size_class.h"
#include "server/analysis/reply_values.h"

enum { MOST_AGE_BANDS = 8, MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S };

/// The least round width that divides this age into few enough bands.
static double band_width_s(double oldest_s)
{
    static const int round_s[] = {1,
                                  2,
                                  5,
                                  10,
                                  15,
                                  30,
                                  MINUTE_S,
                                  2 * MINUTE_S,
                                  5 * MINUTE_S,
                                  10 * MINUTE_S,
                                  15 * MINUTE_S,
                                  30 * MINUTE_S,
                                  HOUR_S,
                                  2 * HOUR_S,
                                  3 * HOUR_S,
                                  6 * HOUR_S,
                                  12 * HOUR_S};
    double least_s = oldest_s / MOST_AGE_BANDS;
    for (size_t i = 0; i < LH_COUNT(round_s); i++)
        if (round_s[i] >= least_s)
            return round_s[i];
    return DAY_S * ceil(least_s / DAY_S);
}

struct histogram {
    double width_s;
    size_t count;
    double bytes[MOST_AGE_BANDS];
    int64_t processes[MOST_AGE_BANDS];
};

/// Spreads the bytes evenly over the ages that a cohort spans. The last band has no upper end.
static void spread(struct histogram *histogram, double bytes, double from_s, double to_s)
{
    for (size_t i = 0; i < histogram->count && bytes > 0; i++) {
        double end_s = histogram->width_s * (double)(i + 1);
        bool takes_the_rest = i + 1 == histogram->count || to_s <= end_s;
        double part = takes_the_rest ? bytes : bytes * fmax(0, end_s - from_s) / (to_s - from_s);
        histogram->bytes[i] += part;
        bytes -= part;
        from_s = fmax(from_s, end_s);
    }
}

/// Gives the bytes whose age is known.
static double add_row(struct histogram *histogram, struct held_row held)
{
    const struct subject *subject = held.subject;
    struct lh_cohort cohorts[LH_MAX_COHORTS];
    struct lh_row row = lh_cursor_whole_row(&held.at, cohorts);
    double dated_bytes = 0;
    for (size_t i = 0; subject->cohort_count && i < row.cohort_count; i++) {
        size_t cohort = LH_MIN(i, subject->cohort_count - 1);
        double began_s = (double)cohort * (double)subject->last->cohort_seconds;
        double youngest_s = subject->age_s - subject_cohort_end_s(subject, cohort);
        spread(histogram, (double)cohorts[i].bytes, youngest_s,
               fmax(subject->age_s - began_s, youngest_s + 1e-3));
        dated_bytes += (double)cohorts[i].bytes;
    }
    return dated_bytes;
}

struct lh_error *blocks_by_age(struct lh_arena *arena, const struct holdings *holdings,
                               Lh__ShowReply *reply)
{
    const struct held_row *rows = holdings->rows.items;
    double oldest_s = 1, dated_bytes = 0;
    for (size_t i = 0; i < holdings->rows.count; i++)
        if (rows[i].subject->cohort_count)
            oldest_s = fmax(oldest_s, rows[i].subject->age_s);
    // A sliver of a band at the end would look like a dearth of old blocks, so it joins the last.
    struct histogram histogram = {.width_s = band_width_s(oldest_s * 0.95)};
    histogram.count = (size_t)fmin(fmax(1, round(oldest_s / histogram.width_s)), MOST_AGE_BANDS);
    for (size_t i = 0; i < holdings->rows.count; i++) {
        const struct subject *subject = rows[i].subject;
        dated_bytes += add_row(&histogram, rows[i]);
        bool is_new = subject->cohort_count && (!i || subject != rows[i - 1].subject);
        for (size_t j = 0; is_new && j < histogram.count; j++)
            histogram.processes[j] += subject->age_s > histogram.width_s * (double)j;
    }
    reply->unknown_age_bytes = whole(fmax(0, holdings->live_bytes - dated_bytes));
    for (size_t i = 0; dated_bytes > 0 && i < histogram.count; i++) {
        Lh__AgeBand *band = lh_pb_new(arena, &lh__age_band__descriptor);
        LH_TRY_ALLOC(band && LH_PB_ADD(arena, reply, ages, band));
        band->from_seconds = llround(histogram.width_s * (double)i);
        band->to_seconds =
            llround(i + 1 < histogram.count ? histogram.width_s * (double)(i + 1) : ceil(oldest_s));
        band->live_bytes = whole(histogram.bytes[i]);
        band->processes = histogram.processes[i];
    }
    return NULL;
}

/// A file that gives no class may still give the mean.
static uint8_t class_of(const struct lh_row *row)
{
    if (row->size_class != LH_SIZE_UNKNOWN && row->size_class < LH_SIZE_CLASS_COUNT)
        return row->size_class;
    return row->live_count > 0 ? lh_size_class_of((uint64_t)(row->live_bytes / row->live_count))
                               : LH_SIZE_UNKNOWN;
}

struct lh_error *blocks_by_size(struct lh_arena *arena, const struct holdings *holdings,
                                Lh__ShowReply *reply)
{
    struct {
        double bytes, count;
        bool lacks_count;
    } sums[LH_SIZE_CLASS_COUNT] = {0};
    for (size_t i = 0; i < holdings->rows.count; i++) {
        const struct lh_row *row = &holdings->rows.items[i].at.row;
        uint8_t size_class = class_of(row);
        sums[size_class].bytes += (double)row->live_bytes;
        sums[size_class].count += (double)row->live_count;
        sums[size_class].lacks_count |= !row->live_count;
    }
    for (unsigned i = 0; i < LH_SIZE_CLASS_COUNT; i++) {
        if (sums[i].bytes <= 0)
            continue;
        Lh__SizeBand *band = lh_pb_new(arena, &lh__size_band__descriptor);
        LH_TRY_ALLOC(band && LH_PB_ADD(arena, reply, sizes, band));
        band->large = i >= LH_SIZE_LARGE;
        band->live_bytes = whole(sums[i].bytes);
        if (!sums[i].lacks_count)
            LH_PB_SET(band, live_count, whole(sums[i].count));
        if (i != LH_SIZE_UNKNOWN)
            LH_PB_SET(band, from_bytes, lh_size_class_from_bytes(i));
        if (i != LH_SIZE_UNKNOWN && i + 1 < LH_SIZE_CLASS_COUNT)
            LH_PB_SET(band, below_bytes, lh_size_class_from_bytes(i + 1));
    }
    return NULL;
}
