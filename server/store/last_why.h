// The latest answer to `why` for each finding, so that reading it again pauses no process.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

enum { STORE_MOST_WHYS = 200 };

/// Replaces the finding's, and drops the oldest beyond STORE_MOST_WHYS.
LH_MUST_USE struct lh_error *store_put_last_why(struct transaction *tx, const char *id,
                                                const Lh__WhyLastReply *last);

/// `*last` is empty if there is none.
LH_MUST_USE struct lh_error *store_get_last_why(struct transaction *tx, struct lh_arena *arena,
                                                const char *id, Lh__WhyLastReply **last);
