// Samples of counters that came from files. No agent reports for their owners, so none waits in a
// bundle, and they are filed at once and in any order.
#pragma once

#include "server/store/counters/samples.h"

struct sample_tally {
    int64_t added, known;
    int64_t differing; // of the known: the stored one has another value, and stays
};

/// `samples` are checked, and at least one. A stored sample of the same time gains the readings
/// that it lacks. `service` is a process's.
LH_MUST_USE struct lh_error *store_import_samples(struct transaction *tx, struct sample_owner owner,
                                                  const char *service,
                                                  const Lh__FileSamples *samples,
                                                  struct sample_tally *tally);
