// Takes up the spool that an earlier agent left. The tally says what should be there, so whatever
// is missing is counted, be it damaged, removed, or never written because the disk was full.
#pragma once

#include "agent/spool/chapter.h"

/// Gives a chapter for each file with unreleased reports, and removes the other files. After a
/// failure, such as LH_UNSUPPORTED for a later version, it gives nothing and has changed nothing.
LH_MUST_USE struct lh_error *spool_recover(struct spool *spool, struct spool_tally *tally,
                                           struct chapter **chapters);
