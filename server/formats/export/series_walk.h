// For writers that give counters a sample at a time, where the model has a series at a time.
#pragma once

#include "proto/counters.h"

/// For lh_sort: by counter, and then by detail.
int series_compare(const void *left, const void *right);

/// INT64_MAX if none of them has a point.
int64_t series_first_time(const struct lh_series *series, size_t count);

/// Takes the first point off a copy of a series, if it is of that time.
bool series_take(struct lh_series *series, int64_t time_unix_ms, struct lh_point *point);
