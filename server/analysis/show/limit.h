// The figures behind a finding's time to its limit, for a chart.
#pragma once

#include "proto/show.pb-c.h"
#include "server/analysis/lead.h"

/// `*forecast` is left alone if the finding has no such time, or the counters lack the limit.
LH_MUST_USE struct lh_error *limit_forecast(struct lh_arena *arena, const struct lead *lead,
                                            Lh__LimitForecast **forecast);
