#include "server/analysis/rivals.h"

#include <math.h>

/// Sets of these are all tried. The smaller rivals are lost in their noise.
enum { MOST_RIVALS = 12 };

/// Headers, untouched pages and reused free space part private bytes from the heap by this share.
#define LOOSENESS 0.15
#define DEVIATIONS 2.0

double rivals_private_rise(const struct subject *subject)
{
    const struct lh_series *series =
        lh_counters_find(&subject->process->counters, LH_COUNTER_PRIVATE);
    size_t end = lh_series_count_until(series, subject->last->time_unix_ms);
    // The probe's own memory comes at first.
    int64_t settled_unix_ms = llround(1000 * subject_unix_s(subject, subject->age_s / 8));
    size_t first = lh_series_count_until(series, settled_unix_ms);
    if (end < 2)
        return NAN;
    const struct lh_point *from = &series->points.items[LH_MIN(first, end - 2)];
    const struct lh_point *to = &series->points.items[end - 1];
    return 1000 * subject->age_s * (to->value - from->value) /
           fmax(1, (double)(to->time_unix_ms - from->time_unix_ms));
}

static double seen_in_all(const struct rival *rival)
{
    return rival->seen_bytes[0] + rival->seen_bytes[1];
}

struct field {
    struct rival *rivals[MOST_RIVALS]; // the largest first
    size_t count;
    const double *rise_bytes;
};

static void enter(struct field *field, struct rival *rival)
{
    size_t at = field->count;
    field->count += field->count < MOST_RIVALS;
    for (; at && seen_in_all(field->rivals[at - 1]) < seen_in_all(rival); at--)
        if (at < MOST_RIVALS)
            field->rivals[at] = field->rivals[at - 1];
    if (at < MOST_RIVALS)
        field->rivals[at] = rival;
}

struct fit {
    unsigned members; // a bit for each rival
    double misfit_bytes;
};

static struct fit fit_of(const struct field *field, unsigned members)
{
    struct fit fit = {.members = members};
    for (size_t side = 0; side < RIVAL_SIDES; side++) {
        double left_bytes = fmax(field->rise_bytes[side], 0);
        for (size_t i = 0; i < field->count; i++)
            left_bytes -= members >> i & 1 ? field->rivals[i]->seen_bytes[side] : 0;
        fit.misfit_bytes += fabs(left_bytes);
    }
    return fit;
}

/// By how much two fits must differ for one to be the better.
static double margin_bytes(const struct field *field, struct fit one, struct fit other)
{
    unsigned best = (one.misfit_bytes < other.misfit_bytes ? one : other).members;
    double largest_bytes = 0, variance = 0;
    for (size_t i = 0; i < field->count; i++) {
        double bytes = seen_in_all(field->rivals[i]);
        largest_bytes = fmax(largest_bytes, best >> i & 1 ? bytes : 0);
        if ((one.members ^ other.members) >> i & 1)
            variance += pow(bytes * field->rivals[i]->error, 2);
    }
    return fmax(LOOSENESS * largest_bytes, DEVIATIONS * sqrt(variance));
}

void rivals_settle(struct rival *const *rivals, size_t count,
                   const double private_rise_bytes[RIVAL_SIDES])
{
    struct field field = {.rise_bytes = private_rise_bytes};
    for (size_t i = 0; i < count; i++) {
        bool takes_part = seen_in_all(rivals[i]) > 0;
        rivals[i]->standing = takes_part ? STANDING_UNCLEAR : STANDING_NEEDED;
        if (takes_part)
            enter(&field, rivals[i]);
    }
    if (field.count == 1) {
        field.rivals[0]->standing = STANDING_NEEDED;
        return;
    }
    struct fit best[MOST_RIVALS][2]; // without each rival, and with it
    for (size_t i = 0; i < field.count; i++)
        best[i][0] = best[i][1] = (struct fit){.misfit_bytes = INFINITY};
    for (unsigned members = 0; members < 1U << field.count; members++) {
        struct fit fit = fit_of(&field, members);
        for (size_t i = 0; i < field.count; i++)
            if (fit.misfit_bytes < best[i][members >> i & 1].misfit_bytes)
                best[i][members >> i & 1] = fit;
    }
    for (size_t i = 0; i < field.count; i++) {
        double lead_bytes = best[i][0].misfit_bytes - best[i][1].misfit_bytes;
        field.rivals[i]->is_behind = lead_bytes < 0;
        if (fabs(lead_bytes) > margin_bytes(&field, best[i][0], best[i][1]))
            field.rivals[i]->standing = lead_bytes > 0 ? STANDING_NEEDED : STANDING_NEEDLESS;
    }
}
