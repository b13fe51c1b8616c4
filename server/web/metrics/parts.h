// The three parts of a scrape. See docs/metrics.md.
#pragma once

#include "server/api/api.h"
#include "server/web/metrics/exposition.h"

enum { METRICS_MOST_FINDINGS = 500 };

/// From this server's memory.
void metrics_of_server(const struct api *api, struct exposition *out);

// From the store, and so the same on all servers that share one.
LH_MUST_USE struct lh_error *metrics_of_fleet(const struct asking *asking, struct exposition *out);
LH_MUST_USE struct lh_error *metrics_of_findings(const struct asking *asking,
                                                 struct exposition *out);
