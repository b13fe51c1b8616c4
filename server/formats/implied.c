#include "server/formats/implied.h"

#include <math.h>

#include "proto/size_class.h"

/// A block of b bytes is sampled with a chance of 1 - exp(-b / sample_bytes).
int64_t estimate_samples(const struct lh_row *row, int64_t sample_bytes)
{
    if (!sample_bytes || !row->live_bytes)
        return 0;
    if (sample_bytes == 1)
        return row->live_count;
    double samples = (double)row->live_bytes / (double)sample_bytes;
    if (row->live_count)
        samples = -(double)row->live_count * expm1(-samples / (double)row->live_count);
    return LH_MAX(llround(samples), 1);
}

uint8_t implied_size_class(const struct lh_row *row)
{
    return row->live_count ? lh_size_class_of((uint64_t)(row->live_bytes / row->live_count))
                           : LH_SIZE_UNKNOWN;
}
