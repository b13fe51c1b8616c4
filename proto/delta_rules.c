#include "proto/delta_rules.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "proto/size_class.h"

_Static_assert((int)LH_SIZE_CLASS_COUNT <= LH_CLASSES_PER_KIND, "a class must fit beside a kind");

uint8_t lh_cohorts_fold(struct lh_cohort *cohorts, uint8_t count, int64_t factor)
{
    if (factor == 1 || !count)
        return count;
    for (uint8_t i = 1; i < count; i++) {
        struct lh_cohort part = cohorts[i];
        cohorts[i] = (struct lh_cohort){0};
        cohorts[i / factor].bytes += part.bytes;
        cohorts[i / factor].samples += part.samples;
    }
    return (uint8_t)((count - 1) / factor + 1);
}

void lh_tally_row(struct lh_tally *tally, const struct lh_row *row, int sign)
{
    struct lh_cohort cells = row->inherited;
    for (size_t i = 0; i < row->cohort_count; i++) {
        cells.bytes += row->cohorts[i].bytes;
        cells.samples += row->cohorts[i].samples;
    }
    tally->live_bytes[row->kind] += sign * row->live_bytes;
    tally->live_count += sign * row->live_count;
    tally->samples += sign * row->samples;
    tally->freed_samples += sign * row->freed_samples;
    tally->cell_bytes += sign * cells.bytes;
    tally->cell_samples += sign * cells.samples;
}

struct lh_error *lh_tally_check(const struct lh_tally *tally)
{
    __int128 live_bytes = 0;
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++)
        live_bytes += tally->live_bytes[kind];
    const __int128 totals[] = {live_bytes,           tally->live_count, tally->samples,
                               tally->freed_samples, tally->cell_bytes, tally->cell_samples};
    for (size_t i = 0; i < LH_COUNT(totals); i++)
        if (totals[i] > LH_MAX_QUANTITY)
            return lh_error_new(LH_LIMIT, "a snapshot's rows add up to more than 1 PiB");
    return NULL;
}

static bool is_quantity(int64_t figure)
{
    return (uint64_t)figure <= LH_MAX_QUANTITY;
}

static bool has_only_quantities(const struct lh_row *row)
{
    for (size_t i = 0; i < row->cohort_count; i++)
        if (!is_quantity(row->cohorts[i].bytes) || !is_quantity(row->cohorts[i].samples))
            return false;
    return is_quantity(row->live_bytes) && is_quantity(row->live_count) &&
           is_quantity(row->samples) && is_quantity(row->freed_samples) &&
           is_quantity(row->inherited.bytes) && is_quantity(row->inherited.samples);
}

static const char *fault_of_row(const struct lh_row *row, int64_t cohort_seconds)
{
    if (row->kind >= LH_KIND_COUNT || row->size_class >= LH_SIZE_CLASS_COUNT)
        return "has an unknown kind or size class";
    if (row->cohort_count > LH_MAX_COHORTS)
        return "has too many cohorts";
    if (!has_only_quantities(row))
        return "has a figure below zero or above 1 PiB";
    if (!row->live_bytes && !row->live_count && !row->samples)
        return "holds nothing";
    if (!row->cohort_count)
        return NULL;
    if (!cohort_seconds)
        return "has cohorts of no width";
    const struct lh_cohort *last = &row->cohorts[row->cohort_count - 1];
    return last->bytes || last->samples ? NULL : "ends with an empty cohort";
}

struct lh_error *lh_row_check(const struct lh_row *row, int64_t cohort_seconds)
{
    const char *fault = fault_of_row(row, cohort_seconds);
    if (fault)
        return lh_error_new(LH_MALFORMED, "a row of stack %016" PRIx64 " %s", row->stack, fault);
    return NULL;
}

struct lh_error *lh_snapshot_check_heading(const struct lh_snapshot *snapshot)
{
    const struct {
        const char *name;
        int64_t value, most;
    } figures[] = {
        {"time", snapshot->time_unix_ms, LH_LATEST_UNIX_MS},
        {"age", snapshot->age_ms, LH_LATEST_UNIX_MS},
        {"sampling gap", snapshot->sample_bytes, LH_MAX_QUANTITY},
        {"cohort width", snapshot->cohort_seconds, LH_LATEST_UNIX_MS / LH_SECOND_MS},
        {"age at resuming", snapshot->resumed_age_ms, LH_MAX_QUANTITY},
        {"count of lost samples", snapshot->lost_samples, LH_MAX_QUANTITY},
    };
    for (size_t i = 0; i < LH_COUNT(figures); i++)
        if (figures[i].value < 0 || figures[i].value > figures[i].most)
            return lh_error_new(LH_MALFORMED, "a snapshot's %s cannot be %" PRId64, figures[i].name,
                                figures[i].value);
    if (snapshot->row_count > LH_MAX_ROWS)
        return lh_error_new(LH_LIMIT, "a snapshot has %zu rows; the limit is %d",
                            snapshot->row_count, LH_MAX_ROWS);
    return NULL;
}

struct lh_error *lh_snapshot_check_follows(const struct lh_snapshot *base,
                                           const struct lh_snapshot *snapshot)
{
    if (base->age_ms >= snapshot->age_ms)
        return lh_error_new(LH_MALFORMED, "a delta's base must come before it");
    if (base->cohort_seconds > snapshot->cohort_seconds)
        return lh_error_new(LH_MALFORMED,
                            "cohorts cannot narrow from %" PRId64 " to %" PRId64 " seconds",
                            base->cohort_seconds, snapshot->cohort_seconds);
    return NULL;
}
